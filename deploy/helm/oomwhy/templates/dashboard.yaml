{{- if .Values.monitoring.dashboard -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "oomwhy.labelledMetadata" (list . .Values.monitoring.dashboardLabels) | nindent 2 }}
data:
  oomwhy.json: |
    {{- .Files.Get "files/dashboard.json" | fromJson | toRawJson | nindent 4 }}
{{- end }}
