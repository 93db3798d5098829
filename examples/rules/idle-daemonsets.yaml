rule: idle-daemonsets
summary: Deletes DaemonSets that no Node fits, and that are over a month old
help: A DaemonSet for a pool that is scaled to zero, such as one with GPUs, looks the same. Read the plan.
delete: daemonsets
when: object.status.desiredNumberScheduled == 0
unless:
  - if: has(object.metadata.ownerReferences)
    because: its owner decides about it
  - if: object.status.?observedGeneration.orValue(0) != object.metadata.generation
    because: its controller has yet to look at it
reason: no Node fits it
olderThan: 30d
