rule: idle-deployments
summary: Deletes Deployments that are scaled to zero, and have had no rollout for a month
help: A Deployment does not record when it was scaled down. Read the plan.
delete: deployments
read:
  scalers: {type: horizontalpodautoscalers.autoscaling, by: object.metadata.namespace}
when: object.spec.replicas == 0
unless:
  - if: >-
      scalers[object.metadata.namespace].exists(s,
        s.spec.scaleTargetRef.kind == "Deployment" && s.spec.scaleTargetRef.name == object.metadata.name)
    because: an autoscaler may start it again
  - if: has(object.metadata.ownerReferences)
    because: its owner decides about it
reason: it is scaled to zero
since: object.status.conditions.map(c, timestamp(c.lastUpdateTime)).max()
olderThan: 30d
