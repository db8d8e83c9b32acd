apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: oomwhy
  labels:
    app.kubernetes.io/name: oomwhy
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: oomwhy
  podMetricsEndpoints:
    - port: metrics
      # namespace, pod and container name the workload, not oomwhy's own pod.
      honorLabels: true
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        # Or a systemd unit, which has none of the three, would get oomwhy's.
        - action: labeldrop
          regex: namespace|pod|container
