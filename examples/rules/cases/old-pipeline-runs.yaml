name: the sixth newest goes, and a running one does not count
arguments: -n ci
now: 2030-01-01T00:00:00Z
objects:
  - apiVersion: tekton.dev/v1
    kind: PipelineRun
    metadata:
      name: build-1
      namespace: ci
      creationTimestamp: 2029-12-01T00:00:00Z
      labels: {tekton.dev/pipeline: build}
    status: {completionTime: 2029-12-01T00:00:00Z}
  - apiVersion: tekton.dev/v1
    kind: PipelineRun
    metadata:
      name: build-2
      namespace: ci
      creationTimestamp: 2029-12-02T00:00:00Z
      labels: {tekton.dev/pipeline: build}
    status: {completionTime: 2029-12-02T00:00:00Z}
  - apiVersion: tekton.dev/v1
    kind: PipelineRun
    metadata:
      name: build-3
      namespace: ci
      creationTimestamp: 2029-12-03T00:00:00Z
      labels: {tekton.dev/pipeline: build}
    status: {completionTime: 2029-12-03T00:00:00Z}
  - apiVersion: tekton.dev/v1
    kind: PipelineRun
    metadata:
      name: build-4
      namespace: ci
      creationTimestamp: 2029-12-04T00:00:00Z
      labels: {tekton.dev/pipeline: build}
    status: {completionTime: 2029-12-04T00:00:00Z}
  - apiVersion: tekton.dev/v1
    kind: PipelineRun
    metadata:
      name: build-5
      namespace: ci
      creationTimestamp: 2029-12-05T00:00:00Z
      labels: {tekton.dev/pipeline: build}
    status: {completionTime: 2029-12-05T00:00:00Z}
  - apiVersion: tekton.dev/v1
    kind: PipelineRun
    metadata:
      name: build-6
      namespace: ci
      creationTimestamp: 2029-12-06T00:00:00Z
      labels: {tekton.dev/pipeline: build}
    status: {completionTime: 2029-12-06T00:00:00Z}
  - apiVersion: tekton.dev/v1
    kind: PipelineRun
    metadata:
      name: build-7
      namespace: ci
      creationTimestamp: 2029-12-07T00:00:00Z
      labels: {tekton.dev/pipeline: build}
    status: {}
  - apiVersion: tekton.dev/v1
    kind: PipelineRun
    metadata:
      name: deploy-1
      namespace: ci
      creationTimestamp: 2029-12-01T00:00:00Z
      labels: {tekton.dev/pipeline: deploy}
    status: {completionTime: 2029-12-01T00:00:00Z}
expect:
  steps:
    - {name: build-1}
  kept:
    - {name: build-2}
    - {name: build-3}
    - {name: build-4}
    - {name: build-5}
    - {name: build-6}
    - {name: deploy-1}
