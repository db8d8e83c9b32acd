{{- $webhookSecret := .Values.webhook.secret.name }}
{{- $annotations := dict }}
{{- with trim .Values.webhook.url }}
{{- $webhookSecret = "oomwhy-webhook-url" }}
{{- $_ := set $annotations "checksum/webhook-url" (sha256sum .) }}
{{- end }}
{{- /* Nothing else in the pod would change, so an upgrade would not roll the new image out. */}}
{{- if include "oomwhy.imageMoves" . }}
{{- $_ := set $annotations "oomwhy/release-revision" .Release.Revision }}
{{- end }}
{{- if .Values.profile.unwinder }}
{{- if not .Values.profile.enabled }}
{{- fail "profile.unwinder is set without profile.enabled, so it would never be used; set both or neither" }}
{{- end }}
{{- $_ := set $annotations "kubectl.kubernetes.io/default-container" "oomwhy" }}
{{- end }}
{{- if and .Values.otlp.headersSecret.name (not .Values.otlp.endpoint) }}
{{- fail "otlp.headersSecret.name is set without otlp.endpoint, so nothing would be sent; set the endpoint too" }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "oomwhy.metadata" . | nindent 2 }}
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
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- include "oomwhy.textMap" (list .Values.podLabels (dict "app.kubernetes.io/name" "oomwhy")) | nindent 8 }}
      {{- if or .Values.podAnnotations $annotations }}
      annotations:
        {{- include "oomwhy.textMap" (list .Values.podAnnotations $annotations) | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: oomwhy
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      {{- include "oomwhy.placement" . | nindent 6 }}
      {{- if .Values.profile.unwinder }}
      # The unwinder reads a process's memory by the pid that the kernel gives it.
      hostPID: true
      {{- end }}
      containers:
        - name: oomwhy
          {{- include "oomwhy.image" . | nindent 10 }}
          args:
            - run
            - --node-name=$(NODE_NAME)
            {{- if .Values.kubernetes.requests }}
            - --kubernetes.requests
            {{- end }}
            {{- if .Values.kubernetes.events }}
            - --kubernetes.events
            {{- end }}
            - --web.listen-address=:{{ .Values.port }}
            - --path.cgroupfs=/host/cgroup
            - --path.procfs=/host/proc
            - --path.rootfs=/host/root
            - --pin-dir=/host/bpf/oomwhy
            {{- if not .Values.profile.enabled }}
            - --profile=false
            {{- end }}
            {{- if $webhookSecret }}
            - --webhook.url-file=/etc/oomwhy/webhook/url
            - --webhook.format={{ .Values.webhook.format }}
            {{- end }}
            {{- with .Values.otlp.endpoint }}
            - {{ printf "--otlp.endpoint=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # For an otlp.endpoint that is a collector on the same node.
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            {{- if .Values.caConfigMap.name }}
            # The image's own authorities are still read, from their directory.
            - name: SSL_CERT_FILE
              value: /etc/oomwhy/ca/ca.crt
            {{- end }}
            {{- if .Values.otlp.headersSecret.name }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom:
                secretKeyRef:
                  {{- toYaml .Values.otlp.headersSecret | nindent 18 }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.port }}
          readinessProbe:
            httpGet: {path: /-/ready, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: metrics}
            # Patient, because a node that is short of memory answers slowly.
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            runAsUser: 0
            {{- if .Values.privileged }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            {{- end }}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t} # container_t may neither load BPF nor read host paths
            capabilities:
              drop: [ALL]
              add:
                - BPF # load programs and maps
                - DAC_READ_SEARCH # without eBPF, open cgroup v1's memory.pressure_level, which has mode 0
                - PERFMON # attach them and read kernel memory
                - SYS_RESOURCE # lower oom_score_adj; lock the daemon in memory
                - SYSLOG # find where the kernel keeps its memory statistics
                {{- if .Values.profile.enabled }}
                - SYS_PTRACE # read a growing process's mappings and files, to name the functions in its profile
                {{- end }}
                {{- if .Values.sysAdmin }}
                - SYS_ADMIN # pass CRI-O's seccomp profile; attach kprobes on Debian and Ubuntu
                {{- end }}
          volumeMounts:
            # Not below /sys, where the runtimes' AppArmor profiles forbid writes.
            - {name: bpf, mountPath: /host/bpf}
            # Writable, because registering a listener without eBPF is a write.
            - {name: cgroup, mountPath: /host/cgroup}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # Without propagation this would hold other pods' volumes mounted.
            - {name: root, mountPath: /host/root, readOnly: true, mountPropagation: {{ .Values.rootMountPropagation }}}
            - {name: state, mountPath: /var/lib/oomwhy}
            - {name: socket, mountPath: /run/oomwhy}
            {{- if $webhookSecret }}
            - {name: webhook, mountPath: /etc/oomwhy/webhook, readOnly: true}
            {{- end }}
            {{- if .Values.caConfigMap.name }}
            - {name: ca, mountPath: /etc/oomwhy/ca, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- if .Values.profile.unwinder }}
        - name: unwinder
          {{- include "oomwhy.image" . | replace "[/oomwhy]" "[/oomwhy-unwinder]" | nindent 10 }}
          args: [--listen=/run/oomwhy/unwinder.sock]
          resources:
            requests: {cpu: 1m, memory: 16Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              add:
                - BPF # load programs, and fill their maps
                - CHECKPOINT_RESTORE # open the files that a process has mapped
                - DAC_READ_SEARCH # whoever owns them
                - SYS_PTRACE # read a runtime's memory, for the names of its functions
                # It gives these up once it has attached, before it reads any workload's file.
                - PERFMON # attach the programs
                - SYS_ADMIN # attach a kprobe on Debian and Ubuntu
                - SYS_RESOURCE # lift the limit on locked memory, as its library demands
                - SYSLOG # read the kernel's symbols
          volumeMounts:
            - {name: socket, mountPath: /run/oomwhy}
        {{- end }}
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
        {{- with $webhookSecret }}
        - name: webhook
          secret:
            secretName: {{ quote . }}
            defaultMode: 0400
            items: [{key: {{ quote $.Values.webhook.secret.key }}, path: url}]
        {{- end }}
        {{- with .Values.caConfigMap.name }}
        - name: ca
          configMap:
            name: {{ quote . }}
            items: [{key: {{ quote $.Values.caConfigMap.key }}, path: ca.crt}]
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
