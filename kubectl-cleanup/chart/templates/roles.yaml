apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "cleanup.metadata" . | nindent 2 }}
  {{- with .Values.accountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- if kindIs "string" .Values.roles }}
{{- $found := false }}
{{- range regexSplit "(?m)^---\\s*$" .Values.roles -1 }}
{{- $role := fromYaml . }}
{{- with $role.Error }}
{{- fail (printf "roles is not what `kubectl cleanup policy rbac` prints: %s" .) }}
{{- end }}
{{- if has $role.kind (list "ClusterRole" "Role") }}
{{- $found = true }}
{{- /* Two releases of one file must not share a role. */}}
{{- $name := printf "%s:%s:%s" $role.metadata.name $.Release.Namespace $.Release.Name }}
{{- $labels := include "cleanup.labels" $ | fromYaml }}
{{- $metadata := merge (dict "name" $name "labels" $labels) (pick $role.metadata "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role.kind }}
metadata: {{ toJson $metadata }}
rules:
  {{- toYaml $role.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role.kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role.kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $.Release.Namespace }}, name: {{ include "cleanup.name" $ }}}
{{- end }}
{{- end }}
{{- if not $found }}
{{- fail "give the roles: kubectl cleanup policy rbac cleanup.yaml > roles.yaml, and --set-file roles=roles.yaml" }}
{{- end }}
{{- end }}
