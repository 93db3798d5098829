name: a preview goes when its newest Pod is old, and it is not merely asleep
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: idle
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {env: preview}
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: busy
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {env: preview}
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: just-made
      creationTimestamp: 2029-12-31T23:30:00Z
      labels: {env: preview}
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: demo
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {env: preview}
      annotations: {example.com/demo: friday}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop, creationTimestamp: 2029-01-01T00:00:00Z}
  - apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: idle, creationTimestamp: 2029-01-01T00:00:00Z}
  - apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: busy, creationTimestamp: 2029-12-31T23:30:00Z}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: asleep, creationTimestamp: 2029-01-01T00:00:00Z, labels: {env: preview}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: asleep, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {conditions: [{lastUpdateTime: 2029-12-31T07:00:00Z}]}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: db-asleep, creationTimestamp: 2029-01-01T00:00:00Z, labels: {env: preview}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: db
      namespace: db-asleep
      creationTimestamp: 2029-01-01T00:00:00Z
      managedFields: [{manager: downscaler, time: 2029-12-31T19:00:00Z}]
  - apiVersion: v1
    kind: Namespace
    metadata: {name: nightly, creationTimestamp: 2029-01-01T00:00:00Z, labels: {env: preview}}
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: report, namespace: nightly, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {lastScheduleTime: 2029-12-31T01:00:00Z}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: idle, creationTimestamp: 2029-01-01T00:00:00Z}
expect:
  steps:
    - {name: idle, reason: no Pod has started here for 7d}
  kept:
    - {name: just-made}
    - {name: asleep, reason: one of its workloads changed or ran at 2029-12-31T07:00:00Z}
    - {name: db-asleep}
    - {name: nightly}
    - {name: demo, reason: it is used for a demo}
