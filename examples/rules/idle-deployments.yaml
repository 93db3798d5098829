rule: idle-deployments
summary: Deletes Deployments that are scaled to zero, and have not changed for a month
delete: deployments
read:
  scalers: {type: horizontalpodautoscalers.autoscaling, by: object.metadata.namespace}
  # Each of these keeps a Deployment at zero by design.
  scaledObjects: {type: scaledobjects.keda.sh, by: object.metadata.namespace, optional: true}
  rollouts: {type: rollouts.argoproj.io, by: object.metadata.namespace, optional: true}
  canaries: {type: canaries.flagger.app, by: object.metadata.namespace, optional: true}
variables:
  - {name: name, expression: object.metadata.name}
when: object.spec.replicas == 0
unless:
  - if: >-
      (scalers[object.metadata.namespace] + scaledObjects[object.metadata.namespace]).exists(s,
        s.spec.scaleTargetRef.?kind.orValue("Deployment") == "Deployment"
        && s.spec.scaleTargetRef.name == variables.name)
    because: an autoscaler may start it again
  - if: rollouts[object.metadata.namespace].exists(r, r.spec.?workloadRef.name.orValue("") == variables.name)
    because: a Rollout takes its Pod template from it
  - if: canaries[object.metadata.namespace].exists(c, c.spec.targetRef.name == variables.name)
    because: a Canary takes its Pod template from it
  - if: has(object.metadata.ownerReferences)
    because: its owner decides about it
reason: it is scaled to zero
since: (object.status.conditions.map(c, timestamp(c.lastUpdateTime)) + [lastWrite(object)]).max()
olderThan: 30d
