name: the month counts from the release
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: long-released, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {claimRef: {namespace: shop, name: data}}
    status: {phase: Released, lastPhaseTransitionTime: 2029-01-01T00:00:00Z}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: just-released, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {claimRef: {namespace: shop, name: data}}
    status: {phase: Released, lastPhaseTransitionTime: 2029-12-31T23:30:00Z}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: bound, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {claimRef: {namespace: shop, name: data}}
    status: {phase: Bound, lastPhaseTransitionTime: 2029-01-01T00:00:00Z}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: awaiting, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {claimRef: {namespace: shop, name: data}, persistentVolumeReclaimPolicy: Delete}
    status: {phase: Released, lastPhaseTransitionTime: 2029-01-01T00:00:00Z}
expect:
  steps:
    - {name: long-released, reason: its claim shop/data is gone}
  kept:
    - {name: just-released}
    - {name: awaiting}
