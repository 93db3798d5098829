rule: old-snapshots
summary: Deletes all but the newest snapshots of each claim
help: If a snapshot's class has the deletion policy Delete, its data goes too, and no restore brings that back.
delete: volumesnapshots.snapshot.storage.k8s.io
parameters:
  keep: {type: integer, default: 7, help: How many to keep of each claim}
read:
  claims: {type: persistentvolumeclaims, by: object.metadata.namespace, optional: true}
# One that is not ready must not take the place of one that is.
when: has(object.spec.source.persistentVolumeClaimName) && object.?status.readyToUse.orValue(false)
unless:
  - if: >-
      claims[object.metadata.namespace].exists(c, c.?status.phase.orValue("") != "Bound"
        && c.spec.?dataSource.name.orValue("") == object.metadata.name)
    because: a claim has yet to be filled from it
  - if: has(object.metadata.ownerReferences)
    because: its owner decides about it
keepNewest: {count: params.keep, by: object.spec.source.persistentVolumeClaimName}
reason: ${object.spec.source.persistentVolumeClaimName} has newer snapshots
