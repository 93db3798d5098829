{{- if .Values.schedule }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "cleanup.metadata" . | nindent 2 }}
spec:
  schedule: {{ quote .Values.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The next run is the retry.
      backoffLimit: 0
      activeDeadlineSeconds: {{ int64 .Values.deadlineSeconds }}
      template:
        {{- include "cleanup.pod" . | nindent 8 }}
{{- else }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cleanup.metadata" . | nindent 2 }}
spec:
  # Two copies are safe, but the journal's volume attaches to one node at a time.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "cleanup.selector" . | nindent 6 }}
  template:
    {{- include "cleanup.pod" . | nindent 4 }}
{{- end }}
