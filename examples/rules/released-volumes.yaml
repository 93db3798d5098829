rule: released-volumes
summary: Deletes volumes whose claim has been gone for a month
help: A disk whose reclaim policy is Retain stays at its provider.
delete: persistentvolumes
when: object.status.phase == "Released"
reason: its claim ${object.spec.claimRef.namespace}/${object.spec.claimRef.name} is gone
since: object.status.lastPhaseTransitionTime
olderThan: 30d
