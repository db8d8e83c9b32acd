{{/*
Names do not depend on the release: one daemon holds a node's state directory, so a cluster has one release.
*/}}
{{- define "oomwhy.metadata" -}}
name: oomwhy
namespace: {{ .Release.Namespace | quote }}
labels:
  app.kubernetes.io/name: oomwhy
{{- end }}

{{/*
A value as text. Helm reads `--set x=1` as a number, and a number in a file as a float, which would print with an exponent.
*/}}
{{- define "oomwhy.text" -}}
{{ if kindIs "float64" . }}{{ int64 . }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{/*
Takes a map of the user's and one of the chart's, which wins, and prints them as labels or annotations.
*/}}
{{- define "oomwhy.textMap" -}}
{{- $all := dict }}
{{- range $map := . }}
{{- range $key, $value := $map }}
{{- $_ := set $all $key (include "oomwhy.text" $value) }}
{{- end }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/*
Takes the root and more labels.
*/}}
{{- define "oomwhy.labelledMetadata" -}}
name: oomwhy
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "oomwhy.textMap" (list (last .) (dict "app.kubernetes.io/name" "oomwhy")) | nindent 2 }}
{{- end }}

{{/*
Not empty if the image is `latest` in a registry, and so may change under the same name.
Without a slash, it is the name that the archive has when it is loaded straight into a node.
*/}}
{{- define "oomwhy.imageMoves" -}}
{{ with .Values.image }}{{ if and (not .digest) (eq .tag "latest") (contains "/" .repository) }}true{{ end }}{{ end }}
{{- end }}

{{- define "oomwhy.image" -}}
{{- $image := .Values.image -}}
image: {{ $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag }}{{ end }}
imagePullPolicy: {{ $image.pullPolicy | default (include "oomwhy.imageMoves" . | empty | ternary "IfNotPresent" "Always") }}
command: [/oomwhy]
{{- end }}

{{/*
What the daemon's pods and the unpinning ones share, so that they run on the same nodes.
*/}}
{{- define "oomwhy.placement" -}}
enableServiceLinks: false
{{- if .Values.hostNetwork }}
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
nodeSelector:
  {{- include "oomwhy.textMap" (list .Values.nodeSelector (dict "kubernetes.io/os" "linux")) | nindent 2 }}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/arch, operator: In, values: [{{ join ", " .Values.image.architectures }}]}
            # These nodes run no DaemonSet. Its pods would stay Pending there, and a rollout would never end.
            - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
            - {key: type, operator: NotIn, values: [virtual-kubelet]}
{{- with .Values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "oomwhy.openShiftRule" -}}
# OpenShift admits the pods only with this. Elsewhere it grants nothing.
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [{{ .Values.securityContextConstraints | quote }}]
  verbs: [use]
{{- end }}

{{/*
Takes a kind of role, the name that the role and the account share, and the account's namespace.
*/}}
{{- define "oomwhy.binding" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 0 }}
  name: {{ index . 1 }}
subjects:
  - kind: ServiceAccount
    name: {{ index . 1 }}
    namespace: {{ index . 2 | quote }}
{{- end }}
