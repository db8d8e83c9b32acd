{{- /*
Helm runs these after it has deleted the release, and then deletes them. It waits for
a Job but not for a DaemonSet, so the Job is there to wait for the DaemonSet.
*/ -}}
{{- define "oomwhy.unpinMetadata" -}}
name: oomwhy-unpin
namespace: {{ (first .).Release.Namespace | quote }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}

{{- define "oomwhy.unpinContainer" -}}
{{ include "oomwhy.image" . }}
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
{{- end }}

{{- if .Values.unpin.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "oomwhy.unpinMetadata" (list . 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "oomwhy.unpinMetadata" (list . 0) | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [oomwhy-unpin]
    verbs: [get, delete]
  {{- if .Values.securityContextConstraints }}
  {{- include "oomwhy.openShiftRule" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "oomwhy.unpinMetadata" (list . 1) | nindent 2 }}
{{ include "oomwhy.binding" (list "Role" "oomwhy-unpin" .Release.Namespace) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "oomwhy.unpinMetadata" (list . 2) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: oomwhy-unpin
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oomwhy-unpin
    spec:
      serviceAccountName: oomwhy-unpin
      automountServiceAccountToken: false
      {{- include "oomwhy.placement" . | nindent 6 }}
      # This fails and is restarted until the daemon has stopped, so a pod is ready only once its node is unpinned.
      initContainers:
        - name: unpin
          args: [unpin, --pin-dir=/host/bpf/oomwhy]
          {{- include "oomwhy.unpinContainer" . | nindent 10 }}
          volumeMounts:
            - {name: bpf, mountPath: /host/bpf}
      # A DaemonSet's pod may not end. This has no volume, so it finds nothing to unpin.
      containers:
        - name: stay
          args: [unpin, --stay]
          {{- include "oomwhy.unpinContainer" . | nindent 10 }}
      volumes:
        - name: bpf
          hostPath: {path: /sys/fs/bpf, type: Directory}
{{- end }}
