rule: idle-previews
summary: Deletes preview namespaces in which no Pod has started lately
delete: namespaces
selector: env=preview
parameters:
  idle: {type: duration, default: 7d, help: How long without a new Pod}
read:
  pods: {type: pods, by: object.metadata.namespace}
when: '!pods[object.metadata.name].exists(p, age(p) < params.idle)'
unless:
  - if: object.metadata.?annotations["example.com/demo"].hasValue()
    because: it is used for a demo
reason: no Pod has started here for ${params.idle}
olderThan: 1d
