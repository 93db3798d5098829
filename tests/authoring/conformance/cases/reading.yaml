name: a cluster with nothing in it
arguments: --all-namespaces
expect: {kept: []}
---
name: a field that is missing, null or empty
arguments: --namespace shop
objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: shop}}
  - {apiVersion: v1, kind: Service, metadata: {name: missing, namespace: shop}}
  - {apiVersion: v1, kind: Service, metadata: {name: "null", namespace: shop}, spec: {selector: null}}
  - {apiVersion: v1, kind: Service, metadata: {name: empty, namespace: shop}, spec: {selector: {}}}
  - {apiVersion: v1, kind: Service, metadata: {name: blank, namespace: shop}, spec: {selector: {app: ""}}}
expect:
  steps:
    - {action: delete, kind: Service, name: blank, reason: it selects no Pod}
  kept:
    - {name: missing, reason: it has no selector}
    - {name: "null", reason: it has no selector}
    - {name: empty, reason: it has no selector}
---
name: text arrives as it is
arguments: --namespace shop
objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, labels: {example.com/App: "caf\u00e9 \U0001F980 \"\\"}}}
  - {apiVersion: v1, kind: Service, metadata: {name: same, namespace: shop}, spec: {selector: {example.com/App: "caf\u00e9 \U0001F980 \"\\"}}}
  - {apiVersion: v1, kind: Service, metadata: {name: lowercase, namespace: shop}, spec: {selector: {example.com/app: "caf\u00e9 \U0001F980 \"\\"}}}
expect:
  steps: [{name: lowercase}]
  kept: [{name: same, reason: it selects a Pod}]
---
name: only a Pod of its own namespace with all of its labels keeps a Service
arguments: --all-namespaces
objects:
  - apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop, labels: {app: web, track: stable}}
    spec:
      containers:
        - name: web
          resources: {limits: {cpu: 500m, memory: 1Gi}}
          readinessProbe: {httpGet: {port: http}}
    status: {startTime: 2029-01-01T00:00:00Z}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: canary, namespace: shop}, spec: {selector: {app: web, track: canary}}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: blog}, spec: {selector: {app: web}}}
expect:
  steps: [{namespace: shop, name: canary}, {namespace: blog, name: web}]
  kept: [{namespace: shop, name: web}]
