rule: released-volumes
summary: Deletes volumes whose claim has been gone for a month
help: A disk whose reclaim policy is Retain stays at its provider.
delete: persistentvolumes
read:
  claims: {type: persistentvolumeclaims, by: object.spec.?volumeName, optional: true}
when: object.status.phase == "Released"
unless:
  - if: object.spec.?persistentVolumeReclaimPolicy.orValue("") == "Delete"
    because: its provisioner has yet to destroy its disk, and would not without it
  - if: has(object.spec.local)
    because: a provisioner may find its disk again, and offer it unwiped
  - if: size(claims[object.metadata.name]) > 0
    because: a claim asks for it by name
reason: its claim ${object.spec.claimRef.namespace}/${object.spec.claimRef.name} is gone
since: object.status.lastPhaseTransitionTime
olderThan: 30d
