# The tests that need a full node, or a real API server. The Makefile includes this after deploy/dist.mk.

KUBE_BIN   := $(CACHE)/kube/bin
NODE_LIMIT ?= 15m
NODE_PARTS := test-node-runtimes test-node-kubelet test-node-cluster test-node-chart test-node-packages test-node-freeze test-node-v1
PACKAGE_TESTS := TestService|TestDeb|TestRPM|TestTarball

# $(call in_node,NODE FLAGS) is `go test` in a full node that has what `make dist` and `make image` wrote.
in_node = go test -tags guest -count=1 -v -timeout 0 -exec "$(abspath $(BIN))/node $(1) -limit $(NODE_LIMIT) \
	-oomwhy $(abspath $(BIN))/amd64/oomwhy -file deploy=$(abspath deploy) -file dist=$(abspath $(DIST))" ./testenv/node

.PHONY: test-node $(NODE_PARTS) test-apiserver node-inputs

test-node: $(NODE_PARTS) test-apiserver ## Test among real runtimes, a kubelet, systemd, Prometheus and an API server

test-node-runtimes: node-inputs
	$(call in_node,) -skip 'TestKubelet|TestCluster|TestChart|TestProfile|TestFreeze|$(PACKAGE_TESTS)'

test-node-kubelet: $(KUBE_BIN)/kubelet node-inputs
	$(call in_node,-file bin/kubelet=$(KUBE_BIN)/kubelet) -run TestKubelet

test-node-cluster: $(KUBE_BIN)/kubelet node-inputs
	$(call in_node,-memory 2560 $(foreach program,kubelet kube-apiserver etcd,-file bin/$(program)=$(KUBE_BIN)/$(program))) -run TestCluster

test-node-chart: NODE_LIMIT = 25m
test-node-chart: $(KUBE_BIN)/kubelet $(HELM) node-inputs image
	go build -o $(BIN)/ ./cmd/kubectl-oomwhy
	$(call in_node,-memory 3072 -file bin/helm=$(HELM) -file bin/kubectl-oomwhy=$(abspath $(BIN))/kubectl-oomwhy \
		$(foreach program,kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler etcd,-file bin/$(program)=$(KUBE_BIN)/$(program))) -run TestChart

test-node-packages: node-inputs
	$(call in_node,) -run '$(PACKAGE_TESTS)'

test-node-freeze: NODE_LIMIT = 25m
test-node-freeze: node-inputs
	$(call in_node,-memory 1024) -run TestFreeze

# Only on cgroup v1 does the daemon write to a cgroup, which the unit's sandbox must allow.
test-node-v1: node-inputs
	$(call in_node,-v1) -run 'TestService/^(eBPF|fallback)$$'

test-apiserver: go $(KUBE_BIN)/kubelet $(HELM)
	OOMWHY_KUBE_BIN=$(KUBE_BIN) OOMWHY_HELM=$(HELM) go test -count=1 -tags apiserver ./testenv/apiserver

node-inputs: dist-amd64 image-amd64
	testenv/setup.sh qemu-system-x86 mmdebstrap e2fsprogs fakeroot debian-archive-keyring
	go build -o $(BIN)/node ./testenv/cmd/node

$(KUBE_BIN)/kubelet:
	@command -v micromamba >/dev/null || { \
		echo "The kubelet, kube-apiserver and etcd come from conda-forge, and micromamba is not on the PATH." >&2; \
		echo "Install micromamba, or put kubelet, kubectl, kube-apiserver, kube-controller-manager, kube-scheduler and etcd into $(KUBE_BIN)." >&2; exit 1; }
	micromamba create -y -p $(CACHE)/kube --override-channels -c conda-forge kubernetes-server kubernetes-node kubernetes-client etcd
