apiVersion: policies.kyverno.io/v1
kind: DeletingPolicy
metadata:
  name: test-pods
spec:
  schedule: 0 1 * * *
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchLabels: {env: test}
  conditions:
    - name: three-days-old
      expression: time.now() - timestamp(object.metadata.creationTimestamp) > duration("72h")
