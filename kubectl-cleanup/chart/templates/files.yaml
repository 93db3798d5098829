{{- if not .Values.file }}
{{- fail "give the policies to run: --set-file file=cleanup.yaml" }}
{{- end }}
{{- $file := kindIs "string" .Values.file | ternary (fromYaml (toString .Values.file)) .Values.file }}
{{- $given := list }}
{{- range $path, $_ := .Values.rules }}
{{- $given = append $given (clean $path) }}
{{- end }}
{{- range $entry := $file.policies }}
{{- $policy := toString (kindIs "map" $entry | ternary $entry (dict "policy" $entry)).policy }}
{{- if and (regexMatch "^[^:]*\\.(ya?ml|json)$" $policy) (not (has (clean $policy) $given)) }}
{{- fail (printf "the file names the rule %s: give it with --set-file 'rules.%s=%s'" $policy (clean $policy | replace "." "\\.") $policy) }}
{{- end }}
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
