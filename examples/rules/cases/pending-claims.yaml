name: only a Pod or a workload of the same namespace keeps a claim
arguments: -A
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: forgotten, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {phase: Pending}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: awaited, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {phase: Pending}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: bound, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {phase: Bound}
  - apiVersion: v1
    kind: Pod
    metadata: {name: db, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {volumes: [{name: tmp, emptyDir: {}}, {name: data, persistentVolumeClaim: {claimName: awaited}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: db, namespace: other, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {volumes: [{name: tmp, emptyDir: {}}, {name: data, persistentVolumeClaim: {claimName: forgotten}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: yearly, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {phase: Pending}
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: report, namespace: shop}
    spec: {jobTemplate: {spec: {template: {spec: {volumes: [{persistentVolumeClaim: {claimName: yearly}}]}}}}}
expect:
  steps:
    - {name: forgotten}
  kept:
    - {name: awaited, reason: a Pod waits for it}
    - {name: yearly, reason: the next Pod of a workload will ask for it}
