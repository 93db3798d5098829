rule: idle-previews
summary: Deletes preview namespaces in which nothing has started or changed lately
delete: namespaces
selector: env=preview
parameters:
  idle: {type: duration, default: 7d, help: How long with no sign of use}
read:
  pods: {type: pods, by: object.metadata.namespace}
  # A preview that sleeps at night has no Pods, but its workloads show when it last woke.
  deployments: {type: deployments.apps, by: object.metadata.namespace, optional: true}
  statefulSets: {type: statefulsets.apps, by: object.metadata.namespace, optional: true}
  cronJobs: {type: cronjobs.batch, by: object.metadata.namespace, optional: true}
variables:
  - {name: here, expression: object.metadata.name}
  - name: changes
    expression: >-
      deployments[variables.here].map(d, lastWrite(d))
      + deployments[variables.here].map(d, d.?status.conditions.orValue([])).flatten()
          .map(c, timestamp(c.lastUpdateTime))
      + statefulSets[variables.here].map(s, lastWrite(s))
      + cronJobs[variables.here].map(c, lastWrite(c))
      + cronJobs[variables.here].map(c, has(c.status) && has(c.status.lastScheduleTime),
          timestamp(c.status.lastScheduleTime))
when: '!pods[variables.here].exists(p, age(p) < params.idle)'
unless:
  - if: object.metadata.?annotations["example.com/demo"].hasValue()
    because: it is used for a demo
  - if: age(object) < params.idle
    because: it is too new to have been idle for ${params.idle}
  - if: variables.changes.exists(time, age(time) < params.idle)
    because: one of its workloads changed or ran at ${variables.changes.max()}
reason: no Pod has started here for ${params.idle}
olderThan: 1d
