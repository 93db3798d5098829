name: a list that holds more than numbers deletes nothing
arguments: --open '12,pr-15'
objects:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: preview-15
      creationTimestamp: 2020-01-01T00:00:00Z
      labels: {example.com/pull-request: "15"}
expect:
  errors: ["`pr-15` is not the number of a pull request"]
---
name: a label that is no number keeps its Namespace
arguments: --open 12
objects:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: preview-main
      creationTimestamp: 2020-01-01T00:00:00Z
      labels: {example.com/pull-request: main}
expect:
  steps: []
  warnings: [preview-main stays]
---
name: the host keeps a preview that holds a marked object
arguments: --open 12
objects:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: preview-11
      creationTimestamp: 2020-01-01T00:00:00Z
      labels: {example.com/pull-request: "11"}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: database
      namespace: preview-11
      labels: {kubectl-cleanup/keep: "true"}
expect:
  steps: []
  kept:
    - {kind: Namespace, name: preview-11}
