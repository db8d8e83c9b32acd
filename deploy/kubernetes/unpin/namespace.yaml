apiVersion: v1
kind: Namespace
metadata:
  name: oomwhy-unpin
  labels:
    # No stricter Pod Security level admits host paths or these capabilities.
    pod-security.kubernetes.io/enforce: privileged
