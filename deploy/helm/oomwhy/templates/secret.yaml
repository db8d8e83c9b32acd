{{- with trim .Values.webhook.url -}}
{{- /* Checked here and not in the schema, whose message would print the URL. */ -}}
{{- if not (regexMatch `^https?://\S+$` .) }}
{{- fail "webhook.url must be one URL that starts with https:// or http://" }}
{{- end }}
{{- if $.Values.webhook.secret.name }}
{{- fail "webhook.url and webhook.secret.name are both set; keep one" }}
{{- end -}}
apiVersion: v1
kind: Secret
metadata:
  name: oomwhy-webhook-url
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: oomwhy
data:
  {{ $.Values.webhook.secret.key | quote }}: {{ b64enc . }}
{{- end }}
