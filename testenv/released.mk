# The tests against released commits. The Makefile includes this.

# Every commit whose API, clients and stored state must keep working, in full. Add each release here.
RELEASES := 766928e85c6586d5480318b47e7b06a25812cf73
RELEASED := $(CACHE)/released
LAST_RELEASE := $(RELEASED)/$(lastword $(RELEASES))/oomwhy

APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := $(CACHE)/apidiff-$(APIDIFF_VERSION)/apidiff

.PHONY: test-api test-upgrade test-report

test-api: go $(APIDIFF) $(RELEASES:%=$(RELEASED)/%/source)
	@set -e; for commit in $(RELEASES); do testenv/apidiff.sh $(APIDIFF) $(RELEASED)/$$commit/source; done

test-upgrade: setup build $(RELEASES:%=$(RELEASED)/%/oomwhy)
	set -e; for commit in $(RELEASES); do \
		$(call in_guest,-machine 6.1-v2 -file bin/oomwhy-released=$(RELEASED)/$$commit/oomwhy) ./testenv/e2e/upgrade; done

test-report: setup build $(LAST_RELEASE)
	$(call in_guest,-machine 6.1-v2 -file bin/oomwhy-released=$(LAST_RELEASE)) ./testenv/e2e/report

$(APIDIFF): | go
	@echo "installing apidiff $(APIDIFF_VERSION) into $(@D)"
	@GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

.PRECIOUS: $(RELEASED)/%/source
$(RELEASED)/%/source:
	@git cat-file -e '$*^{commit}' 2>/dev/null || { \
		echo "The released commit $* is not in this checkout, and the tests build it from git's history." >&2; \
		echo "In a shallow clone, run: git fetch --unshallow. An unpacked archive has no history: clone instead." >&2; exit 1; }
	@rm -rf $@.new && mkdir -p $@.new && git archive -o $@.tar $* && tar -xf $@.tar -C $@.new && rm $@.tar && mv $@.new $@

$(RELEASED)/%/oomwhy: | $(RELEASED)/%/source go
	go build -C $(@D)/source -buildvcs=false -ldflags '-s -w -X $(STAMP).revision=$*' -o $(abspath $@) ./cmd/oomwhy
