{{- if not .Values.file }}
{{- fail "give the policies to run: --set-file file=cleanup.yaml" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cleanup.metadata" . | nindent 2 }}
data:
  cleanup.yaml: {{ include "cleanup.text" .Values.file }}
  {{- range $path, $rule := .Values.rules }}
  {{ include "cleanup.key" $path }}: {{ include "cleanup.text" $rule }}
  {{- end }}
