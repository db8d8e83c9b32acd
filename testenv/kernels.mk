# The tests that need a particular kernel, and those of nodes that are containers. The Makefile includes this.

.PHONY: build-arm64 test-kernels test-arm64 test-containers

# bin/guest gives an arm64 guest the programs in this directory.
build-arm64: build
	@testenv/setup.sh qemu-system-arm xz-utils
	GOARCH=arm64 go build -ldflags '$(LDFLAGS)' -o $(BIN)/arm64/ ./cmd/oomwhy ./testenv/cmd/guest

test-arm64: setup build-arm64 ## The verdicts on arm64 with 16K pages, and an arm64 kernel without fentry
	GOARCH=arm64 $(call in_guest,-machine 6.12-arm64-16k-v2) -run TestVerdicts ./testenv/e2e
	GOARCH=arm64 $(call in_guest,-machine 6.1-arm64-v2) -run WithoutFentry ./testenv/e2e/kernels

test-kernels: setup build ## Hidden kernel addresses, a module with bad BTF, and a real-time kernel
	@testenv/setup.sh xz-utils
	$(call in_guest,-machine 6.12-v2) -run 'KeepTheSplit|BadBTF' ./testenv/e2e/kernels
	$(call in_guest,-machine 6.18-v2) -run KeepTheSplit ./testenv/e2e/kernels
	$(call in_guest,-machine newest-v2) -run SplitIsLost ./testenv/e2e/kernels
	$(call in_guest,-machine 6.1-rt-v1) -run RealTime ./testenv/e2e/kernels

test-containers: setup build ## A node that is a container, on cgroup v1 and v2
	$(call in_guest,-machine 6.1-v1) ./testenv/e2e/container
	$(call in_guest,-machine 6.1-v2) ./testenv/e2e/container
