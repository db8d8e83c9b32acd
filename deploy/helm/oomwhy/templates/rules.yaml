{{- if .Values.monitoring.rules -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "oomwhy.labelledMetadata" (list . .Values.monitoring.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
