rule: pending-pods
summary: Deletes Pods that have waited a day to start
delete: pods
when: object.status.phase == "Pending"
unless:
  - if: has(object.metadata.ownerReferences)
    because: its owner would make another
  - if: has(object.spec) && has(object.spec.schedulingGates)
    because: it waits its turn in a queue
reason: it has never started
olderThan: 1d
