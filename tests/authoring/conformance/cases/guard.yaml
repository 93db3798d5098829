name: the context's namespace is the default
objects:
  - {apiVersion: v1, kind: Service, metadata: {name: here, namespace: default}, spec: {selector: {app: gone}}}
  - {apiVersion: v1, kind: Service, metadata: {name: there, namespace: shop}, spec: {selector: {app: gone}}}
expect:
  steps: [{name: here}]
---
name: the host's filters hold
arguments: --namespace shop --older-than 1d --exclude service/spared-*
now: 2030-01-10T12:00:00Z
objects:
  - {apiVersion: v1, kind: Service, metadata: {name: old, namespace: shop, creationTimestamp: 2030-01-01T00:00:00Z}, spec: {selector: {app: gone}}}
  - {apiVersion: v1, kind: Service, metadata: {name: new, namespace: shop, creationTimestamp: 2030-01-10T00:00:00Z}, spec: {selector: {app: gone}}}
  - {apiVersion: v1, kind: Service, metadata: {name: spared-1, namespace: shop, creationTimestamp: 2030-01-01T00:00:00Z}, spec: {selector: {app: gone}}}
expect:
  steps: [{name: old}]
  kept: [{name: new}, {name: spared-1}]
