{{- if .Values.unpin.enabled -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "oomwhy.unpinMetadata" (list . 3) | nindent 2 }}
spec:
  activeDeadlineSeconds: {{ .Values.unpin.timeoutSeconds }}
  template:
    spec:
      serviceAccountName: oomwhy-unpin
      restartPolicy: Never
      {{- include "oomwhy.placement" . | nindent 6 }}
      containers:
        - name: wait
          args: [unpin, {{ printf "--await-daemonset=%s/oomwhy-unpin" .Release.Namespace }}]
          {{- include "oomwhy.unpinContainer" . | nindent 10 }}
{{- end }}
