apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: oomwhy
resources:
  - namespace.yaml
  - rbac.yaml
  - daemonset.yaml
images:
  - name: oomwhy
    newName: oomwhy # where you pushed the archive from `make image`
    newTag: latest
