# What `kubectl cleanup run` takes, as YAML or as text: --set-file file=cleanup.yaml
file: null

# The rules and lists that it names, by their paths from it, such as `rules/a.yaml`:
# --set-file 'rules.idle-previews\.yaml=idle-previews.yaml'
rules: {}

# What `kubectl cleanup policy rbac cleanup.yaml` prints: --set-file roles=roles.yaml
# The chart binds them to its account. With `false`, you do that yourself.
roles: ""

# Empty runs a Deployment with --watch. A schedule, such as "17 * * * *", runs a CronJob.
schedule: ""
# The longest that one run of the CronJob may take.
deadlineSeconds: 1800

# Only log what would be done.
dryRun: false
# Further flags of `run`, such as --events.
extraArgs: []
env: []
# For the account, such as those that give it an identity in a cloud.
accountAnnotations: {}

# A Secret of yours that holds the URL to post to.
webhook:
  secretName: ""
  secretKey: url

image:
  # Set in the chart that a release publishes.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullSecrets: []

# The journal, which `restore` needs.
journal:
  # Public keys to encrypt it to: `kubectl cleanup key` prints yours. With none, no Secret is deleted.
  recipients: []
  retention: 90d
  # s3://, gs:// or az://BUCKET/PATH. Its credentials come from `env` or from the account.
  bucket: ""
  # With no bucket it is on a volume, which outlives `helm uninstall`.
  size: 1Gi
  storageClassName: ""
  existingClaim: ""

# These need the Prometheus Operator, and a Deployment. The labels are for its selectors.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}

resources:
  requests: {cpu: 50m, memory: 128Mi}
nodeSelector: {}
tolerations: []
# Set both to null where the platform chooses the ids, as OpenShift does.
runAsUser: 65532
fsGroup: 65532
