name: a session that may still be open stays
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: v1
    kind: Pod
    metadata: {name: node-debugger-worker-1-a, namespace: default, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {nodeName: worker-1}
  - apiVersion: v1
    kind: Pod
    metadata: {name: node-debugger-worker-1-b, namespace: default, creationTimestamp: 2029-12-31T23:30:00Z}
    spec: {nodeName: worker-1}
  - apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: default, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {nodeName: worker-1}
  - apiVersion: v1
    kind: Pod
    metadata: {name: node-debugger-worker-1-c, namespace: default, creationTimestamp: 2029-01-01T00:00:00Z}
    spec: {nodeName: worker-1}
    status: {phase: Running}
expect:
  steps:
    - {name: node-debugger-worker-1-a}
  kept:
    - {name: node-debugger-worker-1-b}
    - {name: node-debugger-worker-1-c}
