apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: oomwhy
  namespace: oomwhy
  labels:
    app.kubernetes.io/name: oomwhy
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: oomwhy
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # One daemon at a time holds the state directory. The pinned programs
      # record the kills in between.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oomwhy
    spec:
      serviceAccountName: oomwhy
      priorityClassName: system-node-critical
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: oomwhy
          image: oomwhy:latest
          imagePullPolicy: IfNotPresent
          command: [/oomwhy]
          args:
            - run
            - --node-name=$(NODE_NAME)
            - --kubernetes.requests
            - --kubernetes.events
            - --web.listen-address=:9733
            - --path.cgroupfs=/host/cgroup
            - --path.procfs=/host/proc
            - --path.rootfs=/host/root
            - --pin-dir=/host/bpf/oomwhy
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9733
          readinessProbe:
            httpGet: {path: /-/ready, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: metrics}
            # Patient, because a node that is short of memory answers slowly.
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 10m, memory: 48Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t} # container_t may neither load BPF nor read host paths
            capabilities:
              drop: [ALL]
              add:
                - BPF # load programs and maps
                - DAC_READ_SEARCH # without eBPF, open cgroup v1's memory.pressure_level, which has mode 0
                - PERFMON # attach them and read kernel memory
                - SYS_RESOURCE # lower oom_score_adj; lock map memory before Linux 5.11
                - SYSLOG # find where the kernel keeps its memory statistics
          volumeMounts:
            # Not below /sys, where the runtimes' AppArmor profiles forbid writes.
            - {name: bpf, mountPath: /host/bpf}
            # Writable, because registering a listener without eBPF is a write.
            - {name: cgroup, mountPath: /host/cgroup}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # Without propagation this would hold other pods' volumes mounted.
            - {name: root, mountPath: /host/root, readOnly: true, mountPropagation: HostToContainer}
            - {name: state, mountPath: /var/lib/oomwhy}
            - {name: socket, mountPath: /run/oomwhy}
      # /sys/kernel/btf needs no volume: it is in the container's own /sys, and
      # a volume would keep the pod from starting on a kernel without BTF.
      volumes:
        - name: bpf
          hostPath: {path: /sys/fs/bpf, type: Directory}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: proc
          hostPath: {path: /proc, type: Directory}
        - name: root
          hostPath: {path: /, type: Directory}
        - name: state
          hostPath: {path: /var/lib/oomwhy, type: DirectoryOrCreate}
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
