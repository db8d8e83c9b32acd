apiVersion: v1
kind: Namespace
metadata:
  name: oomwhy-unpin
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: oomwhy-unpin
  namespace: oomwhy-unpin
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: oomwhy-unpin
  minReadySeconds: 10 # so that `kubectl rollout status` does not count a pod that fails
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oomwhy-unpin
    spec:
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: unpin
          image: oomwhy:latest
          imagePullPolicy: IfNotPresent
          command: [/oomwhy]
          args: [unpin, --pin-dir=/host/bpf/oomwhy, --stay]
          resources:
            limits: {memory: 64Mi}
            requests: {memory: 16Mi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: bpf, mountPath: /host/bpf}
      volumes:
        - name: bpf
          hostPath: {path: /sys/fs/bpf, type: Directory}
