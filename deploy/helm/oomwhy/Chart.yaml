apiVersion: v2
name: oomwhy
description: Says who was OOM-killed on each node, and why
type: application
version: 0.1.0
kubeVersion: ">=1.22.0-0"
keywords: [oom, memory, ebpf, monitoring]
