apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: oomwhy
resources:
  - namespace.yaml
  - rbac.yaml
  - quota.yaml
  - daemonset.yaml
images:
  - name: oomwhy
    newName: oomwhy # where you pushed the archive from `make image`
    newTag: latest # give each build a tag of its own: an unchanged tag rolls nothing out
# docs/kubernetes.md says which platforms need these.
# components:
#   - components/sys-admin
#   - components/no-propagation
