name: a failed workflow stays longer
arguments: -n ci
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    metadata:
      name: passed
      namespace: ci
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {workflows.argoproj.io/completed: "true"}
    status: {phase: Succeeded, finishedAt: 2029-12-28T00:00:00Z}
  - apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    metadata:
      name: failed-lately
      namespace: ci
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {workflows.argoproj.io/completed: "true"}
    status: {phase: Failed, finishedAt: 2029-12-28T00:00:00Z}
  - apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    metadata:
      name: failed-long-ago
      namespace: ci
      creationTimestamp: 2029-01-01T00:00:00Z
      labels: {workflows.argoproj.io/completed: "true"}
    status: {phase: Failed, finishedAt: 2029-12-01T00:00:00Z}
  - apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    metadata: {name: running, namespace: ci, creationTimestamp: 2029-01-01T00:00:00Z}
    status: {phase: Running}
expect:
  steps:
    - {name: passed}
    - {name: failed-long-ago}
  kept: []
