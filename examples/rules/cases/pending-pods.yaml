name: a Pod with an owner stays
arguments: -A
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: v1
    kind: Pod
    metadata: {name: stuck, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {phase: Pending}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: owned
      namespace: shop
      creationTimestamp: 2029-01-01T00:00:00Z
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: u}]
    status: {phase: Pending}
  - apiVersion: v1
    kind: Pod
    metadata: {name: starting, namespace: shop, creationTimestamp: 2029-12-31T23:30:00Z}
    status: {phase: Pending}
  - apiVersion: v1
    kind: Pod
    metadata: {name: running, namespace: shop, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {phase: Running}
expect:
  steps:
    - {name: stuck}
  kept:
    - {name: owned, reason: its owner would make another}
    - {name: starting}
