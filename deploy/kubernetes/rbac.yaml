apiVersion: v1
kind: ServiceAccount
metadata:
  name: oomwhy
  namespace: oomwhy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oomwhy
rules:
  # --kubernetes.requests. RBAC cannot narrow this to the pods of one node.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # --kubernetes.events. A repeated kill patches the count of its Event.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oomwhy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oomwhy
subjects:
  - kind: ServiceAccount
    name: oomwhy
    namespace: oomwhy
