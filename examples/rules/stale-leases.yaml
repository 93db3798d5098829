rule: stale-leases
summary: Deletes Leases that nobody has renewed for a month
delete: leases.coordination.k8s.io
when: has(object.spec.renewTime)
reason: it was last renewed at ${object.spec.renewTime}
since: object.spec.renewTime
olderThan: 30d
