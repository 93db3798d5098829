name: each claim keeps its newest snapshot that is ready
arguments: -A --keep 1
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: snapshot.storage.k8s.io/v1
    kind: VolumeSnapshot
    metadata: {name: db-1, namespace: shop, creationTimestamp: 2029-12-01T00:00:00Z}
    spec: {source: {persistentVolumeClaimName: db}}
    status: {readyToUse: true}
  - apiVersion: snapshot.storage.k8s.io/v1
    kind: VolumeSnapshot
    metadata: {name: db-2, namespace: shop, creationTimestamp: 2029-12-02T00:00:00Z}
    spec: {source: {persistentVolumeClaimName: db}}
    status: {readyToUse: true}
  - apiVersion: snapshot.storage.k8s.io/v1
    kind: VolumeSnapshot
    metadata: {name: db-3, namespace: shop, creationTimestamp: 2029-12-03T00:00:00Z}
    spec: {source: {persistentVolumeClaimName: db}}
    status: {readyToUse: false}
  - apiVersion: snapshot.storage.k8s.io/v1
    kind: VolumeSnapshot
    metadata: {name: logs-1, namespace: shop, creationTimestamp: 2029-12-01T00:00:00Z}
    spec: {source: {persistentVolumeClaimName: logs}}
    status: {readyToUse: true}
expect:
  steps:
    - {name: db-1}
  kept:
    - {name: db-2, reason: it is the newest of db}
    - {name: logs-1}
