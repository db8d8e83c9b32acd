# The chart's rootMountPropagation=None.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaemonSet, name: oomwhy}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/volumeMounts/3/name, value: root}
      - {op: replace, path: /spec/template/spec/containers/0/volumeMounts/3/mountPropagation, value: None}
