# The tests of the webhook and OTLP outputs. The Makefile includes this.

# The decoder is a module of its own, which keeps the OpenTelemetry Collector's library out of oomwhy's.
OTLPDECODE := $(abspath $(BIN))/otlpdecode

.PHONY: otlpdecode test-outputs test-slack bench-outputs lint-otlpdecode

otlpdecode: go
	go build -C testenv/otlpdecode -o $(OTLPDECODE)

test: test-outputs
test-outputs: setup build otlpdecode
	go test -C testenv/otlpdecode -count=1 ./...
	$(call in_guest,-machine 6.1-v2 -file bin/otlpdecode=$(OTLPDECODE) -file secret-command-lines.tsv=$(abspath collector/cmdline/testdata/secret-command-lines.tsv)) -skip Slack ./testenv/e2e/receivers

test-more: test-slack
test-slack: setup build otlpdecode
	$(call in_guest,-machine 6.12-v2 -single-thread -file bin/otlpdecode=$(OTLPDECODE)) -v -run Slack ./testenv/e2e/receivers

bench-outputs: setup build ## Measure what the webhook and OTLP add to the daemon's memory
	@testenv/setup.sh ca-certificates
	$(call in_guest,-machine 6.1-v2 -file authorities=/etc/ssl/certs/ca-certificates.crt) -run '^$$' -bench RSS -benchtime 7x ./testenv/e2e/receivers

lint: lint-otlpdecode
lint-otlpdecode: go $(LINT)
	cd testenv/otlpdecode && go vet ./... && $(abspath $(LINT)) run ./...
