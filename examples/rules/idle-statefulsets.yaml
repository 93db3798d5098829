rule: idle-statefulsets
summary: Deletes StatefulSets that are scaled to zero, and over a month old
help: >-
  A StatefulSet does not record when it was scaled down. Read the plan. Once it is gone,
  `unused pvcs` proposes its claims.
delete: statefulsets
read:
  scalers: {type: horizontalpodautoscalers.autoscaling, by: object.metadata.namespace}
when: object.spec.replicas == 0
unless:
  - if: has(object.metadata.ownerReferences)
    because: its owner decides about it
  - if: object.spec.?persistentVolumeClaimRetentionPolicy.?whenDeleted.orValue("") == "Delete"
    because: its claims would go with it
  - if: >-
      scalers[object.metadata.namespace].exists(s,
        s.spec.scaleTargetRef.kind == "StatefulSet" && s.spec.scaleTargetRef.name == object.metadata.name)
    because: an autoscaler may start it again
reason: it is scaled to zero
olderThan: 30d
