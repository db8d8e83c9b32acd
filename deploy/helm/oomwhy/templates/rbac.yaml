apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "oomwhy.metadata" . | nindent 2 }}
---
# It exists even with no rules, so that a second release in another namespace is refused.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oomwhy
rules:
  {{- if .Values.kubernetes.requests }}
  # --kubernetes.requests. RBAC cannot narrow this to the pods of one node.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.kubernetes.events }}
  # --kubernetes.events. A repeated kill patches the count of its Event.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oomwhy
{{ include "oomwhy.binding" (list "ClusterRole" "oomwhy" .Release.Namespace) }}
{{- if .Values.securityContextConstraints }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "oomwhy.metadata" . | nindent 2 }}
rules:
  {{- include "oomwhy.openShiftRule" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "oomwhy.metadata" . | nindent 2 }}
{{ include "oomwhy.binding" (list "Role" "oomwhy" .Release.Namespace) }}
{{- end }}
