name: a preview goes when its newest Pod is old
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
expect:
  steps:
    - {name: idle, reason: no Pod has started here for 7d}
  kept:
    - {name: just-made}
    - {name: demo, reason: it is used for a demo}
