# The tests against released commits. The Makefile includes this.

# Every commit whose clients and stored state must keep working, in full. Add each release here.
RELEASES := 766928e85c6586d5480318b47e7b06a25812cf73 ebbfcd12a8cb217f205dccf79fab43e16dcdbb16
RELEASED := $(CACHE)/released
# The benchmark's targets are fractions of this one's figures.
FIRST_RELEASE := $(RELEASED)/$(firstword $(RELEASES))/oomwhy

# $(call with_each_release,PACKAGE) runs a package's tests once for each release, in a guest that has it as oomwhy-released.
with_each_release = set -e; for commit in $(RELEASES); do echo "== $$commit"; \
	$(call in_guest,-machine 6.1-v2 -file bin/oomwhy-released=$(RELEASED)/$$commit/oomwhy) $(1); done

.PHONY: test-upgrade test-report

test-upgrade: setup build $(RELEASES:%=$(RELEASED)/%/oomwhy)
	$(call with_each_release,./testenv/e2e/upgrade)

test-report: setup build $(RELEASES:%=$(RELEASED)/%/oomwhy)
	$(call with_each_release,./testenv/e2e/report)

.PRECIOUS: $(RELEASED)/%/source
$(RELEASED)/%/source:
	@git cat-file -e '$*^{commit}' 2>/dev/null || { \
		echo "The released commit $* is not in this checkout, and the tests build it from git's history." >&2; \
		echo "In a shallow clone, run: git fetch --unshallow. An unpacked archive has no history: clone instead." >&2; exit 1; }
	@rm -rf $@.new && mkdir -p $@.new && git archive -o $@.tar $* && tar -xf $@.tar -C $@.new && rm $@.tar && mv $@.new $@

$(RELEASED)/%/oomwhy: | $(RELEASED)/%/source go
	go build -C $(@D)/source -buildvcs=false -ldflags '-s -w -X $(STAMP).revision=$*' -o $(abspath $@) ./cmd/oomwhy
