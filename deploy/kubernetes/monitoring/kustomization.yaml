# Apart from the rest, because it needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: oomwhy
resources:
  - podmonitor.yaml
  - rules.yaml
  - dashboard.yaml
labels:
  - pairs:
      release: kube-prometheus-stack # the name of your release of that chart, which selects by it
