{{- if .Values.monitoring.podMonitor -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "oomwhy.labelledMetadata" (list . .Values.monitoring.labels) | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: oomwhy
  podMetricsEndpoints:
    - port: metrics
      {{- with .Values.monitoring.interval }}
      interval: {{ . }}
      {{- end }}
      # namespace, pod and container name the workload, not oomwhy's own pod.
      honorLabels: true
      relabelings:
        # Counters outlive a pod. Under its address, each rollout would start new series and count old kills again.
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        # Or a systemd unit, which has none of the three, would get oomwhy's.
        - action: labeldrop
          regex: namespace|pod|container
{{- end }}
