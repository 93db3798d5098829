{{- if not (or .Values.journal.existingClaim .Values.journal.bucket) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "cleanup.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.journal.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.journal.size }}}
{{- end }}
