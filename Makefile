# `make help` lists the targets. Whatever loads BPF or runs out of memory runs in a QEMU guest, except `make run`.

BIN ?= bin
CACHE ?= $(or $(OOMWHY_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/oomwhy)
VERSION ?= $(or $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null),devel)
REVISION ?= $(shell git rev-parse HEAD 2>/dev/null)
STAMP := github.com/oomwhy/oomwhy/internal/version
LDFLAGS = -s -w -X $(STAMP).version=$(VERSION) -X $(STAMP).revision=$(REVISION)
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

export OOMWHY_CACHE := $(CACHE)
export CGO_ENABLED := 0
# For every command, so that they share compiled packages.
export GOFLAGS += -trimpath
# testenv/setup.sh puts a Go here on a machine that has none.
export PATH := $(PATH):$(CACHE)/go/bin

LINT_VERSION := 2.12.2
LINT := $(CACHE)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
# Every fuzz target's seeds run with the unit tests. For more: make test-fuzz FUZZED='./cgroupfs ./bpf' FUZZTIME=100000x
FUZZED ?= ./collector/workload ./collector/source/saved
FUZZTIME ?= 2000x

# A machine is a kernel series and a cgroup layout.
MACHINES ?= 5.10-v1 5.10-v2 6.1-v1 6.1-hybrid 6.1-v2 6.12-v2 6.18-v2 newest-v2
DIAGNOSIS_MACHINES ?= 5.10-v2 6.1-v1 6.1-v2 newest-v2

# $(call in_guest,GUEST FLAGS) is `go test` with each package in a guest of its own.
in_guest = go test -tags guest -count=1 -p 1 -timeout 0 -exec "$(abspath $(BIN))/guest $(1)"

# $(call diagnose_on_each,GUEST FLAGS,TEST) goes on after a machine fails, and names those that did.
diagnose_on_each = failed=; for machine in $(DIAGNOSIS_MACHINES); do echo "== $$machine"; \
	$(call in_guest,-machine $$machine $(1)) -v -run $(2) ./testenv/e2e/diagnosis $(DIAGNOSIS_FLAGS) || failed="$$failed $$machine"; done; \
	[ -z "$$failed" ] || { echo "failed on$$failed"; exit 1; }

.NOTPARALLEL:
.PHONY: help go setup build run demo test test-unit test-fuzz test-rules test-guests test-lockdown test-more test-newest test-refused \
	test-mglru test-churn test-storm test-matrix test-diagnosis test-runtimes test-stress soak bench bench-exec lint generate check-generated

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

go:
	@testenv/setup.sh --go

setup: go ## Install what guests need
	@testenv/setup.sh qemu-system-x86 e2fsprogs debian-archive-keyring

build: go ## Build bin/oomwhy
	go build -ldflags '$(LDFLAGS)' -o $(BIN)/ ./cmd/oomwhy ./testenv/cmd/guest

run: build ## Run the daemon on this node, with any FLAGS
	$(AS_ROOT) $(BIN)/oomwhy run $(FLAGS)

demo: setup build ## Boot a guest and explain three kills
	@$(BIN)/guest -machine 6.12-v2 -sh "$$([ -t 1 ] || echo export NO_COLOR=1; cat testenv/demo.sh)"

test: test-unit test-fuzz test-rules test-guests test-upgrade test-lockdown test-storm ## Unit tests, the binary on real kernels, and upgrades

test-unit: go
	@testenv/setup.sh gcc libc6-dev
	CGO_ENABLED=1 go test -race ./...
	go test -run TestAScrapeAllocates ./exporter

# `go test -fuzz` would compile the standard library again, to instrument it too.
FUZZER = $(abspath $(BIN))/fuzz.test
test-fuzz: go
	@set -e; for package in $(FUZZED); do go test -c -gcflags=-d=libfuzzer -o $(FUZZER) $$package; \
		for target in $$(cd $$package && $(FUZZER) -test.list '^Fuzz'); do (cd $$package && $(FUZZER) -test.run '^$$' \
			-test.fuzz "^$$target\$$" -test.fuzztime $(FUZZTIME) -test.fuzzcachedir $(CACHE)/fuzz); done; done

test-rules: go
	testenv/promtool.sh test rules deploy/prometheus/alerts_test.yml

test-guests: setup build
	$(call in_guest,-machine 6.1-v2 -limit 20m) ./testenv/e2e ./testenv/e2e/job
	$(call in_guest,-machine 6.1-v2 -memory 2048) -run LongGroupKill ./testenv/e2e
	$(call in_guest,-machine 6.1-v2) -run TestDiagnoses ./testenv/e2e/diagnosis
	$(call in_guest,-machine 6.1-v2) ./testenv/e2e/warning ./testenv/e2e/harm
	$(call in_guest,-machine 5.10-v1) -run 'Verdicts|Eventfd|IdleCgroups|^TestEpisodes' ./testenv/e2e
	$(call in_guest,-machine 6.1-v1) -run '^TestGuest' ./bpf ./cgroupfs ./collector/source/notify

test-lockdown: setup build
	$(call in_guest,-machine 6.12-v2 -append lockdown=confidentiality) -run Lockdown ./testenv/e2e/refused

test-more: test-newest test-refused test-report test-churn test-mglru ## The guest tests that do not fit into the 25 minutes of `make test`

test-newest: setup build
	$(call in_guest,-machine newest-v2) -run Verdicts ./testenv/e2e

test-refused: test-lockdown
	$(call in_guest,-machine 6.1-hybrid -append psi=0) -skip Lockdown ./testenv/e2e/refused

test-mglru: setup build
	$(call in_guest,-machine 6.12-v2) -run NodeThrashing ./testenv/e2e/warning

test-churn: setup build
	$(call in_guest,-machine 6.12-v2 -memory 1024) -run Churn ./testenv/e2e/stress

test-storm: setup build
	$(call in_guest,-machine 6.12-v2 -memory 1024 -single-thread) -short -run KilledAtRandom ./testenv/e2e/stress

test-matrix: setup build ## The guest tests on every kernel and cgroup layout, or on MACHINES
	@failed=; for machine in $(MACHINES); do echo "== $$machine"; \
		$(call in_guest,-machine $$machine -limit 20m) ./testenv/e2e ./testenv/e2e/job || failed="$$failed $$machine"; done; \
		[ -z "$$failed" ] || { echo "failed on$$failed"; exit 1; }
	$(call in_guest,-machine 6.18-v2 -append psi=0) -skip Lockdown ./testenv/e2e/refused
	$(MAKE) test-arm64 test-kernels test-containers

test-diagnosis: setup build ## Incidents of known cause on four machines, or on DIAGNOSIS_MACHINES
	@$(call diagnose_on_each,,TestDiagnoses)

test-runtimes: setup build ## The same with Debian's python3, java and node
	@$(call diagnose_on_each,-runtimes -memory 1024,TestRuntimes)

test-stress: setup build ## 1,000 kills with the daemon crashing, and a storm on the fallback
	$(call in_guest,-machine 6.12-v2 -memory 1024 -single-thread -limit 30m) -v -run Storm ./testenv/e2e/stress

soak: setup build ## 10,000 kills and 50,000 cgroups
	$(call in_guest,-machine 6.12-v2 -memory 1024 -single-thread -limit 4h) -v ./testenv/e2e/stress -soak

bench: setup build ## Measure oomwhy beside its first release and its peers in a full node
	@testenv/setup.sh mmdebstrap fakeroot
	go build -o $(BIN)/ ./testenv/cmd/node
	@$(MAKE) -s $(FIRST_RELEASE)
	go test -tags guest -count=1 -timeout 0 -v -exec "$(abspath $(BIN))/node -memory 6144 -limit 2h -file bin/oomwhy-released=$(FIRST_RELEASE)" \
		./testenv/bench $(BENCH_FLAGS)

bench-exec: setup build ## Measure what the hooks cost a workload that only forks and execs
	$(call in_guest,-machine 6.12-v2) -run '^$$' -bench ForkAndExec -benchtime 5x ./testenv/e2e/diagnosis

.PHONY: bench-history
bench-history: go ## Measure the history, the report and searches of a large journal, without a guest
	go test -run '^$$' -bench ThousandIdle ./collector/history
	go test -run '^$$' -bench ThousandResident ./collector/history
	go test -run '^$$' -bench 'Report|LargeJournal' -benchtime 3x ./cmd/oomwhy

lint: go $(LINT) ## gofmt, go vet and golangci-lint
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet -tags guest,apiserver ./...
	$(LINT) run --build-tags guest,apiserver ./...

$(LINT):
	@echo "installing golangci-lint $(LINT_VERSION) into $(@D)"
	@if command -v micromamba >/dev/null; then micromamba create -q -y -p $(dir $(@D)) -c conda-forge golangci-lint=$(LINT_VERSION); \
	else GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); fi

generate: go ## Compile the eBPF programs again
	@testenv/setup.sh clang-19 llvm-19 libbpf-dev
	BPF2GO_CC=clang-19 BPF2GO_STRIP=llvm-strip-19 BPF2GO_CFLAGS='-O2 -g -Wall -Werror -mcpu=v2' go generate ./bpf

check-generated: generate
	git diff --exit-code -- 'bpf/*_bpfel.*'

# Sorted, because the tests use what deploy/ defines.
include $(sort $(wildcard deploy/*.mk testenv/*.mk))
