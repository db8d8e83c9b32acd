# The tests that need a full node, or a real API server. The Makefile includes this after deploy/dist.mk.

BIN ?= bin

KUBE_BIN := $(CACHE)/kube/bin
NODE_RUN := CGO_ENABLED=0 GOARCH=amd64 OOMWHY_CACHE=$(CACHE) go test -tags guest -count=1 -v -timeout 0
NODE      = $(abspath $(BIN))/node -limit $(NODE_LIMIT) -oomwhy $(abspath $(BIN))/amd64/oomwhy \
	-file bin/kubelet=$(KUBE_BIN)/kubelet -file deploy=$(abspath deploy) -file dist=$(abspath $(DIST))

# For example: make test-node-v2 NODE_TESTS=TestKubelet/DaemonSet
NODE_TESTS ?= .
NODE_LIMIT ?= 30m

.PHONY: test-node test-node-v2 test-node-v1 test-apiserver node-inputs

test-node: test-node-v2 test-node-v1 test-apiserver ## Test among real runtimes, a kubelet, systemd, Prometheus and an API server

test-node-v2: node-inputs
	$(NODE_RUN) -exec '$(NODE)' -run '$(NODE_TESTS)' ./testenv/node

# Only on cgroup v1 does the daemon write to a cgroup, which the unit's sandbox must allow.
test-node-v1: node-inputs
	$(NODE_RUN) -exec '$(NODE) -v1' -run '^TestService$$/^(eBPF|fallback)$$' ./testenv/node

test-apiserver: $(KUBE_BIN)/kubelet
	OOMWHY_KUBE_BIN=$(KUBE_BIN) go test -count=1 -tags apiserver ./testenv/apiserver

node-inputs: $(KUBE_BIN)/kubelet dist-amd64 image-amd64
	testenv/setup.sh qemu-system-x86 mmdebstrap e2fsprogs fakeroot debian-archive-keyring
	CGO_ENABLED=0 go build -o $(BIN)/node ./testenv/cmd/node

$(KUBE_BIN)/kubelet:
	@command -v micromamba >/dev/null || { \
		echo "The kubelet, kube-apiserver and etcd come from conda-forge, and micromamba is not on the PATH." >&2; \
		echo "Install micromamba, or put kubelet, kube-apiserver, kubectl and etcd into $(KUBE_BIN)." >&2; exit 1; }
	micromamba create -y -p $(CACHE)/kube --override-channels -c conda-forge kubernetes-server kubernetes-node kubernetes-client etcd
