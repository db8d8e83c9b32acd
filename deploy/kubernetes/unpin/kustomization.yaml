# Apply after deleting oomwhy, to take its programs out of each node's kernel.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: oomwhy-unpin
resources:
  - namespace.yaml
  - unpin.yaml
images:
  - name: oomwhy
    newName: oomwhy # as in ../kustomization.yaml
    newTag: latest
