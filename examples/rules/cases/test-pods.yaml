name: only old Pods of test namespaces go
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: trial
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {env: test}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop, creationTimestamp: 2029-01-01T00:00:00Z}
  - apiVersion: v1
    kind: Pod
    metadata: {name: old, namespace: trial, creationTimestamp: 2029-01-01T00:00:00Z}
  - apiVersion: v1
    kind: Pod
    metadata: {name: new, namespace: trial, creationTimestamp: 2029-12-31T23:30:00Z}
  - apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
expect:
  steps:
    - {name: old, reason: 'it matches test-pods: three-days-old'}
  kept: []
