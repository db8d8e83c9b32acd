# docs/kubernetes.md in oomwhy's repository explains each value, and what each platform needs.

image:
  # Where you pushed the archive from `make image`.
  repository: oomwhy
  # Text, so quote one that looks like a number, or use --set-string.
  tag: latest
  # Such as sha256:…. It replaces the tag.
  digest: ""
  # Empty means Always for `latest` in a registry, and otherwise IfNotPresent.
  pullPolicy: ""
  # Nodes of any other architecture get no pod.
  architectures: [amd64, arm64]
imagePullSecrets: []

# Adds CAP_SYS_ADMIN, which eBPF needs under CRI-O up to 1.30, and on Debian's or Ubuntu's arm64 kernels before 6.4.
sysAdmin: false
# Lets a node without eBPF read the kernel's log, and so name a kill's process.
privileged: false
# None where the node's / is not a shared mount, as on Docker Desktop.
rootMountPropagation: HostToContainer
# The SecurityContextConstraints that the pods may use on OpenShift. Empty grants none.
securityContextConstraints: privileged

kubernetes:
  # Follow each node's pods, for exact requests, owners and evictions.
  requests: true
  # Post each kill as a Warning on its pod.
  events: true

profile:
  # Record which code was taking memory before a kill. Adds CAP_SYS_PTRACE.
  enabled: true
  # Name the code of Python, Node, PHP, Java and programs without frame pointers. Adds hostPID,
  # and a container with CAP_SYS_ADMIN that takes up to 256Mi while it works.
  unwinder: false

webhook:
  # A Secret in the release's namespace that holds the URL.
  secret: {name: "", key: url}
  # Or the URL itself, which the chart puts into a Secret.
  url: ""
  # json or slack.
  format: json

otlp:
  # A base URL, such as http://otel-collector.monitoring:4318.
  endpoint: ""
  # A Secret in the release's namespace that holds headers, as NAME=VALUE,NAME=VALUE.
  headersSecret: {name: "", key: headers}

# A ConfigMap in the release's namespace with more certificate authorities, in PEM, for the two above to trust.
caConfigMap: {name: "", key: ca.crt}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  rules: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # kube-prometheus-stack selects only monitors and rules that carry the name of its own release.
  labels:
    release: kube-prometheus-stack
  dashboardLabels:
    grafana_dashboard: "1"
  # Empty means Prometheus's own.
  interval: ""

unpin:
  # Have `helm uninstall` take the pinned programs out of each node's kernel.
  enabled: true
  timeoutSeconds: 180

port: 9733
hostNetwork: false
priorityClassName: system-node-critical
# Keep the limit at 256Mi or more: naming a profile's functions can take 128 MiB for a moment.
resources:
  requests: {cpu: 10m, memory: 48Mi}
  limits: {memory: 256Mi}
maxUnavailable: 10%
nodeSelector: {}
tolerations:
  - operator: Exists
podLabels: {}
podAnnotations: {}

# More flags for `oomwhy run`.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
