rule: idle-daemonsets
summary: Deletes DaemonSets that no Node has fitted for a month
delete: daemonsets
when: object.status.desiredNumberScheduled == 0
unless:
  - if: has(object.metadata.ownerReferences)
    because: its owner decides about it
  - if: object.status.?observedGeneration.orValue(0) != object.metadata.generation
    because: its controller has yet to look at it
reason: no Node fits it
# Its status is written whenever a Node comes or goes, as in a pool that is scaled to zero at night.
since: lastWrite(object)
olderThan: 30d
