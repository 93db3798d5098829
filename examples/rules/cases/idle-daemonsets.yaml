name: only a status that is up to date shows that no Node fits
arguments: -n shop
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: idle, namespace: shop, generation: 1, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {desiredNumberScheduled: 0, observedGeneration: 1}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: changed, namespace: shop, generation: 2, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {desiredNumberScheduled: 0, observedGeneration: 1}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: logs, namespace: shop, generation: 1, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {desiredNumberScheduled: 4, observedGeneration: 1}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      name: gpus
      namespace: shop
      generation: 1
      creationTimestamp: 2029-01-01T00:00:00Z
      managedFields: [{manager: kube-controller-manager, time: 2029-12-31T19:00:00Z}]
    status: {desiredNumberScheduled: 0, observedGeneration: 1}
expect:
  steps:
    - {name: idle}
  kept:
    - {name: gpus}
    - {name: changed, reason: its controller has yet to look at it}
