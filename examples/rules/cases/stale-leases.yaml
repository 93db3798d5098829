name: a Lease that is held, or in a system namespace, stays
arguments: -A
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: coordination.k8s.io/v1
    kind: Lease
    metadata: {name: abandoned, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {renewTime: 2029-02-01T00:00:00.000000Z}
  - apiVersion: coordination.k8s.io/v1
    kind: Lease
    metadata: {name: held, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {renewTime: 2029-12-31T23:59:58.000000Z}
  - apiVersion: coordination.k8s.io/v1
    kind: Lease
    metadata: {name: unclaimed, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {}
  - apiVersion: coordination.k8s.io/v1
    kind: Lease
    metadata: {name: worker-1, namespace: kube-node-lease, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {renewTime: 2029-02-01T00:00:00.000000Z}
expect:
  steps:
    - {name: abandoned}
  kept:
    - {name: held}
    - {name: worker-1}
