# What the suites of suites.mk are given. A suite whose command names one of INPUTS has it built or fetched first.

GUEST       := $(abspath $(BIN))/guest
ARM64_GUEST := $(abspath $(BIN))/arm64/guest
NODE        := $(abspath $(BIN))/node
LEAKS       := $(abspath $(BIN))/leaks
JAVA_LEAK   := $(abspath $(BIN))/java-leak
UNWINDER    := $(abspath $(BIN))/oomwhy-unwinder
CLASSES     := $(abspath $(BIN))/classes
OTLPDECODE  := $(abspath $(BIN))/otlpdecode
KUBE_BIN    := $(abspath $(CACHE))/kube/bin
RELEASED    := $(abspath $(CACHE))/released

# Every commit whose stored state must open, in full and oldest first. Add each release here.
RELEASES := 766928e85c6586d5480318b47e7b06a25812cf73 ebbfcd12a8cb217f205dccf79fab43e16dcdbb16
RELEASED_BINARIES := $(RELEASES:%=$(RELEASED)/%/oomwhy)

INPUTS = $(GUEST) $(NODE) $(LEAKS) $(JAVA_LEAK) $(UNWINDER) $(CLASSES) $(OTLPDECODE) $(KUBE_BIN) $(RELEASED_BINARIES) $(HELM) $(LINT)

$(GUEST): build
	@testenv/setup.sh qemu-system-x86 e2fsprogs debian-archive-keyring xz-utils

# bin/guest gives an arm64 guest the programs in this directory.
$(ARM64_GUEST): $(BIN)/arm64/oomwhy
	@testenv/setup.sh qemu-system-arm
	GOARCH=arm64 go build -o $@ ./testenv/cmd/guest

$(NODE): build
	@testenv/setup.sh qemu-system-x86 mmdebstrap e2fsprogs fakeroot debian-archive-keyring
	go build -o $@ ./testenv/cmd/node

LEAK_CFLAGS := -O2 -Wall -Werror -fno-optimize-sibling-calls
$(LEAKS): go
	@testenv/setup.sh gcc libc6-dev
	go build -ldflags '-s -w' -o $@/leak-go ./testenv/leaks/go
	gcc $(LEAK_CFLAGS) -fno-omit-frame-pointer -static -o $@/leak-c testenv/leaks/c/leak.c
	gcc $(LEAK_CFLAGS) -fno-omit-frame-pointer -fPIE -pie -o $@/leak-c-dynamic testenv/leaks/c/leak.c
	gcc $(LEAK_CFLAGS) -fomit-frame-pointer -static -o $@/leak-c-frameless testenv/leaks/c/leak.c
	gcc -O2 -Wall -Werror -o $@/ingest testenv/leaks/c/ingest.c
	gcc -O2 -Wall -Werror -static -o $@/ingest-static testenv/leaks/c/ingest.c
	cp testenv/leaks/node/* testenv/leaks/python/* testenv/leaks/php/* $@

$(UNWINDER): go
	go build -C unwinder -ldflags '$(LDFLAGS)' -o $@

# A compiler takes minutes under emulation.
$(JAVA_LEAK): testenv/leaks/java/Sessions.java
	@testenv/setup.sh default-jdk-headless
	javac --release 17 -d $@ $< && touch $@

$(CLASSES): $(wildcard testenv/incidents/*.java)
	@testenv/setup.sh default-jdk-headless
	javac --release 17 -d $@ $^ && touch $@

$(OTLPDECODE): go
	go build -C testenv/otlpdecode -o $@

$(KUBE_BIN):
	@command -v micromamba >/dev/null || { \
		echo "The kubelet, kube-apiserver and etcd come from conda-forge, and micromamba is not on the PATH." >&2; \
		echo "Install micromamba, or put kubelet, kubectl, kube-apiserver, kube-controller-manager, kube-scheduler and etcd into $@." >&2; exit 1; }
	micromamba create -y -p $(@D) --override-channels -c conda-forge kubernetes-server kubernetes-node kubernetes-client etcd

.PRECIOUS: $(RELEASED)/%/source
$(RELEASED)/%/source:
	@git cat-file -e '$*^{commit}' 2>/dev/null || { \
		echo "The released commit $* is not in this checkout, and the tests build it from git's history." >&2; \
		echo "In a shallow clone, run: git fetch --unshallow. An unpacked archive has no history: clone instead." >&2; exit 1; }
	@rm -rf $@.new && mkdir -p $@.new && git archive -o $@.tar $* && tar -xf $@.tar -C $@.new && rm $@.tar && mv $@.new $@

$(RELEASED)/%/oomwhy: | $(RELEASED)/%/source go
	go build -C $(@D)/source -buildvcs=false -ldflags '-s -w' -o $@ ./cmd/oomwhy
