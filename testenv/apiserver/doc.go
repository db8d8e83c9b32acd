// Package apiserver tests the shipped manifests and oomwhy's Kubernetes calls
// against a real kube-apiserver and etcd, which the test starts on loopback:
//
//	OOMWHY_KUBE_BIN=DIR go test -tags apiserver ./testenv/apiserver
//
// DIR holds etcd, kube-apiserver and kubectl. There is no kubelet and no kill
// here, so the test drives the packages that talk to the API, not the daemon.
package apiserver
