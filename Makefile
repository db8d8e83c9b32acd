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
LINT := $(abspath $(CACHE))/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
# These are Go modules of their own, which keeps their dependencies out of oomwhy's.
OTHER_MODULES := unwinder testenv/chart testenv/otlpdecode deploy/image/roots

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help go build run demo test bench lint generate check-generated

include $(sort $(wildcard deploy/*.mk)) testenv/inputs.mk testenv/suites.mk

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

go:
	@testenv/setup.sh --go

build: go ## Build bin/oomwhy
	go build -ldflags '$(LDFLAGS)' -o $(BIN)/ ./cmd/oomwhy ./testenv/cmd/guest

run: build ## Run the daemon on this node, with any FLAGS
	$(AS_ROOT) $(BIN)/oomwhy run $(FLAGS)

demo: $(GUEST) ## Boot a guest and explain three kills
	@$(GUEST) -machine 6.12-v2 -sh "$$([ -t 1 ] || echo export NO_COLOR=1; cat testenv/demo.sh)"

test: go $(suite_inputs) ## Run the tests that CI runs, or SUITES='…' MACHINES='…' RUN=… (docs/testing.md)
	@$(run_suites)

BENCH = peers
bench: ## Measure oomwhy beside its peers in a full node, or BENCH=errors, exec, history, outputs or profile
	@$(MAKE) --no-print-directory test SUITES='$(addprefix bench-,$(BENCH))'

lint: go $(LINT) ## Run gofmt, go vet and golangci-lint
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet -tags guest,apiserver ./...
	$(LINT) run --build-tags guest,apiserver ./...
	for module in $(OTHER_MODULES); do (cd $$module && $(LINT) run $$([ $$module = unwinder ] && echo ./... || echo .)) || exit; done

$(LINT):
	@echo "installing golangci-lint $(LINT_VERSION) into $(@D)"
	@if command -v micromamba >/dev/null; then micromamba create -q -y -p $(dir $(@D)) -c conda-forge golangci-lint=$(LINT_VERSION); \
	else GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); fi

generate: go $(HELM) ## Compile the eBPF programs, and write deploy/kubernetes from the chart
	@testenv/setup.sh clang-19 llvm-19 libbpf-dev
	BPF2GO_CC=clang-19 BPF2GO_STRIP=llvm-strip-19 BPF2GO_CFLAGS='-O2 -g -Wall -Werror -mcpu=v2' go generate ./bpf
	deploy/helm/generate.sh $(HELM)

check-generated: generate ## Fail if what `make generate` writes differs from what is committed
	git diff --exit-code -- 'bpf/*_bpfel.*' deploy/kubernetes deploy/helm/oomwhy/files
