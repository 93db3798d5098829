rule: pending-claims
summary: Deletes claims that have never been bound, and that no Pod asks for
delete: persistentvolumeclaims
read:
  users:
    type: pods
    by: >-
      object.spec.?volumes.orValue([]).filter(v, has(v.persistentVolumeClaim))
        .map(v, object.metadata.namespace + "/" + v.persistentVolumeClaim.claimName)
when: object.status.phase == "Pending"
unless:
  - if: size(users[object.metadata.namespace + "/" + object.metadata.name]) > 0
    because: a Pod waits for it
reason: it has no volume and no Pod
olderThan: 7d
