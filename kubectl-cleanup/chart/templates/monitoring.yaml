{{- if and .Values.schedule (or .Values.serviceMonitor.enabled .Values.alerts.enabled) }}
{{- fail "a CronJob serves no metrics: drop either schedule, or serviceMonitor and alerts" }}
{{- end }}
{{- if and .Values.alerts.enabled (not .Values.serviceMonitor.enabled) }}
{{- fail "the alerts need the metrics: set serviceMonitor.enabled too" }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "cleanup.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # A blind cleaner is not ready, which is when its metrics matter most.
  publishNotReadyAddresses: true
  selector:
    {{- include "cleanup.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "cleanup.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.serviceMonitor.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "cleanup.selector" . | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ quote .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.alerts.enabled }}
{{- $ours := printf "job=%s, namespace=%q" (include "cleanup.name" .) .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "cleanup.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.alerts.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
spec:
  groups:
    - name: kubectl-cleanup
      rules:
        - alert: KubectlCleanupDown
          expr: 'absent(kubectl_cleanup_blind{ {{- $ours -}} })'
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: kubectl-cleanup is not running, or cannot be scraped.
        - alert: KubectlCleanupBlind
          expr: 'kubectl_cleanup_blind{ {{- $ours -}} } == 1'
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: kubectl-cleanup cannot read what it needs, so some of its policies delete nothing.
        - alert: KubectlCleanupStepsFail
          {{- $failed := printf "kubectl_cleanup_steps_total{%s, outcome=\"failed\"}" $ours }}
          # A series begins with its first failure, which is no increase.
          expr: 'increase({{ $failed }}[1h]) > 0 or ({{ $failed }} unless {{ $failed }} offset 1h)'
          labels: {severity: warning}
          annotations:
            summary: kubectl-cleanup has failed to delete or change an object. Its log says why.
{{- end }}
