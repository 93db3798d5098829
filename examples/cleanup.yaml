# kubectl cleanup run examples/cleanup.yaml --dry-run
defaults:
  all-namespaces: true
  exclude-namespace: ["prod-*"]
  max-deletes: 200
policies:
  - {policy: finished, older-than: 3d}
  - {policy: unused, kinds: [configmaps], older-than: 30d}
  - {policy: ./rules/debug-pods.yaml, max-deletes: 20}
