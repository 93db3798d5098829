name: an autoscaler, a late change or claims that would go keep a StatefulSet
arguments: -n shop
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: idle, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {replicas: 0}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: with-data, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {replicas: 0, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: paused, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {replicas: 0}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {replicas: 3}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: paused, namespace: shop}
    spec: {scaleTargetRef: {kind: StatefulSet, name: paused}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: asleep
      namespace: shop
      creationTimestamp: 2029-01-01T00:00:00Z
      managedFields: [{manager: downscaler, time: 2029-12-31T19:00:00Z}]
    spec: {replicas: 0}
expect:
  steps:
    - {name: idle}
  kept:
    - {name: asleep}
    - {name: with-data, reason: its claims would go with it}
    - {name: paused, reason: an autoscaler may start it again}
