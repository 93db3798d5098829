name: an autoscaler, a Rollout or a late change keeps a Deployment
arguments: -n shop
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: idle, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {replicas: 0}
    status: {conditions: [{lastUpdateTime: 2029-01-01T00:00:00Z}, {lastUpdateTime: 2029-01-01T00:00:00Z}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: scaled, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {replicas: 0}
    status: {conditions: [{lastUpdateTime: 2029-01-01T00:00:00Z}, {lastUpdateTime: 2029-01-01T00:00:00Z}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: changed, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {replicas: 0}
    status: {conditions: [{lastUpdateTime: 2029-01-01T00:00:00Z}, {lastUpdateTime: 2029-12-31T23:30:00Z}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {replicas: 2}
    status: {conditions: [{lastUpdateTime: 2029-01-01T00:00:00Z}, {lastUpdateTime: 2029-01-01T00:00:00Z}]}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: scaled, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {scaleTargetRef: {kind: Deployment, name: scaled}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: template, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {replicas: 0}
    status: {conditions: [{lastUpdateTime: 2029-01-01T00:00:00Z}]}
  - apiVersion: argoproj.io/v1alpha1
    kind: Rollout
    metadata: {name: checkout, namespace: shop}
    spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: template}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: just-stopped
      namespace: shop
      creationTimestamp: 2029-01-01T00:00:00Z
      managedFields: [{manager: kube-controller-manager, time: 2029-12-31T23:30:00Z}]
    spec: {replicas: 0}
    status: {conditions: [{lastUpdateTime: 2029-01-01T00:00:00Z}]}
expect:
  steps:
    - {name: idle}
  kept:
    - {name: scaled, reason: an autoscaler may start it again}
    - {name: changed}
    - {name: just-stopped}
    - {name: template, reason: a Rollout takes its Pod template from it}
