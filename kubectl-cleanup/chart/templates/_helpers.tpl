{{/* A CronJob's name may have 52 characters. */}}
{{- define "cleanup.name" -}}
{{ .Release.Name | trunc 52 | trimSuffix "-" | quote }}
{{- end }}

{{- define "cleanup.selector" -}}
app.kubernetes.io/name: kubectl-cleanup
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The keep mark stops any policy from deleting the cleaner. */}}
{{- define "cleanup.labels" -}}
{{ include "cleanup.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
kubectl-cleanup/keep: "true"
{{- end }}

{{- define "cleanup.metadata" -}}
name: {{ include "cleanup.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "cleanup.labels" . | nindent 2 }}
{{- end }}

{{/* The text of a file that was given as text or as YAML. */}}
{{- define "cleanup.text" -}}
{{ kindIs "string" . | ternary . (toYaml .) | toJson }}
{{- end }}

{{/* A key of a ConfigMap can have no slash. */}}
{{- define "cleanup.key" -}}
{{ replace "/" "_._" . | quote }}
{{- end }}

{{- define "cleanup.image" -}}
{{- $repository := required "set image.repository to where the image is" .Values.image.repository }}
{{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{/* A Pod that prints the journals on the volume, and has no rights in the cluster. */}}
{{- define "cleanup.exporter" -}}
{{- $spec := (include "cleanup.pod" . | fromYaml).spec }}
{{- $container := pick (first $spec.containers) "name" "image" "securityContext" }}
{{- $_ := set $container "args" (list "history" "export" "--backup-dir=/state/kubectl-cleanup") }}
{{- $_ = set $container "volumeMounts" (list (dict "name" "journal" "mountPath" "/state")) }}
{{- $pod := pick $spec "imagePullSecrets" "nodeSelector" "tolerations" "securityContext" }}
{{- $_ = set $pod "automountServiceAccountToken" false }}
{{- $_ = set $pod "containers" (list $container) }}
{{- $_ = set $pod "volumes" (list (index $spec.volumes 1)) }}
{{- dict "spec" $pod | toJson }}
{{- end }}

{{- define "cleanup.pod" -}}
metadata:
  labels:
    {{- include "cleanup.labels" . | nindent 4 }}
  annotations:
    # The file is read once, so a change must replace the Pod.
    checksum/files: {{ list .Values.file .Values.rules | toJson | sha256sum | quote }}
spec:
  serviceAccountName: {{ include "cleanup.name" . }}
  restartPolicy: {{ if .Values.schedule }}Never{{ else }}Always{{ end }}
  imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
  nodeSelector: {{ toJson .Values.nodeSelector }}
  tolerations: {{ toJson .Values.tolerations }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- with .Values.runAsUser }}
    runAsUser: {{ int64 . }}
    {{- end }}
    {{- with .Values.fsGroup }}
    fsGroup: {{ int64 . }}
    {{- end }}
    # Otherwise each mount would make the private journals readable to the group.
    fsGroupChangePolicy: OnRootMismatch
  containers:
    - name: cleanup
      image: {{ include "cleanup.image" . }}
      args:
        - run
        - /config/cleanup.yaml
        - {{ if .Values.dryRun }}--dry-run{{ else }}--yes{{ end }}
        {{- if not .Values.schedule }}
        - --watch
        - --metrics-addr=0.0.0.0:8080
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ toJson . }}
        {{- end }}
      env:
        - {name: XDG_STATE_HOME, value: /state}
        - {name: XDG_CACHE_HOME, value: /cache}
        - {name: TMPDIR, value: /cache}
        - {name: KUBECTL_CLEANUP_BACKUP_DIR, value: {{ quote .Values.journal.bucket }}}
        - {name: KUBECTL_CLEANUP_BACKUP_RECIPIENTS, value: {{ join "," .Values.journal.recipients | quote }}}
        - {name: KUBECTL_CLEANUP_BACKUP_RETENTION, value: {{ quote .Values.journal.retention }}}
        {{- with .Values.webhook.secretName }}
        - name: KUBECTL_CLEANUP_WEBHOOK
          valueFrom:
            secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.webhook.secretKey }}}
        {{- end }}
        {{- range .Values.env }}
        - {{ toJson . }}
        {{- end }}
      {{- if not .Values.schedule }}
      ports:
        - {name: metrics, containerPort: 8080}
      # Not a liveness probe: a restart brings back neither the API server nor a lost right.
      readinessProbe:
        httpGet: {path: /healthz, port: metrics}
      {{- end }}
      resources: {{ toJson .Values.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /config, readOnly: true}
        - {name: journal, mountPath: /state}
        - {name: cache, mountPath: /cache}
  volumes:
    - name: config
      configMap:
        name: {{ include "cleanup.name" . }}
        items:
          - {key: cleanup.yaml, path: cleanup.yaml}
          {{- range $path, $_ := .Values.rules }}
          - {key: {{ include "cleanup.key" $path }}, path: {{ quote $path }}}
          {{- end }}
    - name: journal
      {{- if .Values.journal.bucket }}
      emptyDir: {}
      {{- else }}
      persistentVolumeClaim:
        claimName: {{ with .Values.journal.existingClaim }}{{ quote . }}{{ else }}{{ include "cleanup.name" . }}{{ end }}
      {{- end }}
    - name: cache
      emptyDir: {}
{{- end }}
