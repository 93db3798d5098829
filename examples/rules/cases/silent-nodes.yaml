name: a Node that reports stays, ready or not
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: v1
    kind: Node
    metadata: {name: gone, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {conditions: [{type: Ready, status: "Unknown", lastTransitionTime: 2029-01-01T00:00:00Z}]}
  - apiVersion: v1
    kind: Node
    metadata: {name: rebooting, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {conditions: [{type: Ready, status: "Unknown", lastTransitionTime: 2029-12-31T23:30:00Z}]}
  - apiVersion: v1
    kind: Node
    metadata: {name: unwell, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {conditions: [{type: Ready, status: "False", lastTransitionTime: 2029-01-01T00:00:00Z}]}
  - apiVersion: v1
    kind: Node
    metadata:
      name: control
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {node-role.kubernetes.io/control-plane: ""}
    status: {conditions: [{type: Ready, status: "Unknown", lastTransitionTime: 2029-01-01T00:00:00Z}]}
expect:
  steps:
    - {name: gone}
  kept:
    - {name: rebooting}
