rule: stale-leases
summary: Deletes Leases that nobody has renewed for a month
delete: leases.coordination.k8s.io
when: has(object.spec.renewTime)
unless:
  - if: has(object.metadata.ownerReferences)
    because: its owner decides about it
  - if: age(object.spec.renewTime) < duration(string(object.spec.?leaseDurationSeconds.orValue(0)) + "s")
    because: it was taken for longer than that, and is still held
reason: it was last renewed at ${object.spec.renewTime}
since: object.spec.renewTime
olderThan: 30d
