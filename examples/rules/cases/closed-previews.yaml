name: only the preview of a closed pull request goes
arguments: --open 7,8
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: pr-6
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {example.com/pull-request: "6"}
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: pr-7
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {example.com/pull-request: "7"}
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: pr-9
      creationTimestamp: 2029-12-31T23:30:00Z
      labels: {example.com/pull-request: "9"}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop, creationTimestamp: 2029-01-01T00:00:00Z}
expect:
  steps:
    - {name: pr-6, reason: pull request 6 is not open}
  kept:
    - {name: pr-9}
