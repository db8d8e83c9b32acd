// Package apiserver tests the chart, the manifests and oomwhy's Kubernetes calls
// against a real kube-apiserver and etcd, which the test starts on loopback:
//
//	OOMWHY_KUBE_BIN=DIR OOMWHY_HELM=FILE go test -tags apiserver ./testenv/apiserver
//
// DIR holds etcd, kube-apiserver, kube-controller-manager and kubectl. There is no kubelet
// and no kill here, so the test drives the packages that talk to the API, not the daemon.
package apiserver
