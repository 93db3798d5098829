rule: idle-statefulsets
summary: Deletes StatefulSets that are scaled to zero, and have not changed for a month
help: Once a StatefulSet is gone, `unused pvcs` proposes its claims.
delete: statefulsets
read:
  scalers: {type: horizontalpodautoscalers.autoscaling, by: object.metadata.namespace}
  scaledObjects: {type: scaledobjects.keda.sh, by: object.metadata.namespace, optional: true}
when: object.spec.replicas == 0
unless:
  - if: has(object.metadata.ownerReferences)
    because: its owner decides about it
  - if: object.spec.?persistentVolumeClaimRetentionPolicy.?whenDeleted.orValue("") == "Delete"
    because: its claims would go with it
  - if: >-
      (scalers[object.metadata.namespace] + scaledObjects[object.metadata.namespace]).exists(s,
        s.spec.scaleTargetRef.?kind.orValue("") == "StatefulSet"
        && s.spec.scaleTargetRef.name == object.metadata.name)
    because: an autoscaler may start it again
reason: it is scaled to zero
since: lastWrite(object)
olderThan: 30d
