{{- if hasPrefix "system-" (.Values.priorityClassName | default "") -}}
# GKE admits a pod of a system class only in a namespace that has a quota for that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "oomwhy.metadata" . | nindent 2 }}
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName }}]}
{{- end }}
