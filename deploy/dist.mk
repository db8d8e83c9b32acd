# Installing and packaging. The Makefile includes this, and sets BIN, VERSION, REVISION, LDFLAGS and CACHE.

DIST   ?= dist
PREFIX ?= /usr/local
GOARCH ?= $(if $(filter aarch64 arm64,$(shell uname -m)),arm64,amd64)

# Every file is dated by the last commit, so that a rebuild gives the same bytes.
ifndef SOURCE_DATE_EPOCH
SOURCE_DATE_EPOCH := $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
endif
export SOURCE_DATE_EPOCH

DIST_ARCHES     := amd64 arm64
PACKAGE_VERSION  = $(shell deploy/packaging/version.sh '$(VERSION)' $(SOURCE_DATE_EPOCH))
GENERATED       := $(BIN)/generated
NFPM_VERSION    := v2.47.0
NFPM            := $(CACHE)/nfpm-$(NFPM_VERSION)/nfpm
GO_FOR_THIS_HOST = CGO_ENABLED=0 GOOS= GOARCH= go

# The rules for files below BIN depend on `go`, so they always run, and Go decides what is out of date.
.PHONY: install dist image $(DIST_ARCHES:%=dist-%) $(DIST_ARCHES:%=image-%)

install: $(BIN)/$(GOARCH)/oomwhy $(BIN)/$(GOARCH)/oomwhy-unwinder $(GENERATED) ## Install below DESTDIR and PREFIX; SUDO=sudo builds as you and copies as root
	$(SUDO) deploy/packaging/install.sh $(BIN)/$(GOARCH) $(GENERATED) '$(PREFIX)' '$(DESTDIR)$(PREFIX)'
	[ ! -f '$(DESTDIR)/etc/default/oomwhy' ] || $(SUDO) chmod go-rwx '$(DESTDIR)/etc/default/oomwhy' || \
		echo "others may be able to read the tokens in $(DESTDIR)/etc/default/oomwhy; run chmod 600 on it as root" >&2

dist: $(DIST_ARCHES:%=dist-%) ## Write tarballs, .deb and .rpm packages, the plugin's archives and checksums into dist/
	cd $(DIST) && sha256sum *.tar.gz *.deb *.rpm >SHA256SUMS

image: $(DIST_ARCHES:%=image-%) ## Write oomwhy:latest into dist/, as an OCI archive for each architecture and one for both
	deploy/image/build.sh $(BIN) '$(VERSION)' '$(REVISION)' $(DIST)/oomwhy-image.tar $(DIST_ARCHES)

$(DIST_ARCHES:%=image-%): image-%: $(BIN)/%/oomwhy $(BIN)/%/oomwhy-unwinder $(BIN)/ca-certificates.crt $(BIN)/unwinder-licenses
	mkdir -p $(DIST)
	deploy/image/build.sh $(BIN) '$(VERSION)' '$(REVISION)' $(DIST)/oomwhy-image-$*.tar $*

$(BIN)/ca-certificates.crt: go
	mkdir -p $(BIN)
	$(GO_FOR_THIS_HOST) run -C deploy/image/roots . >$@

$(DIST_ARCHES:%=dist-%): dist-%: $(BIN)/%/oomwhy $(BIN)/%/oomwhy-unwinder $(GENERATED) $(NFPM)
	rm -rf $(BIN)/$*/tarball $(BIN)/$*/package $(DIST)/oomwhy_*_$*.*
	mkdir -p $(DIST)
	deploy/packaging/install.sh $(BIN)/$* $(GENERATED) /usr/local $(BIN)/$*/tarball/oomwhy
	tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@$(SOURCE_DATE_EPOCH) \
		-czf $(DIST)/oomwhy_$(PACKAGE_VERSION)_$*.tar.gz -C $(BIN)/$*/tarball oomwhy
	deploy/packaging/install.sh $(BIN)/$* $(GENERATED) /usr $(BIN)/$*/package
	for format in deb rpm; do \
		ARCH=$* VERSION=$(PACKAGE_VERSION) TREE=$(BIN)/$*/package $(NFPM) package --config deploy/packaging/nfpm.yaml \
			--packager $$format --target $(DIST)/oomwhy_$(PACKAGE_VERSION)_$*.$$format || exit; \
	done

$(DIST_ARCHES:%=$(BIN)/%/oomwhy): $(BIN)/%/oomwhy: go
	CGO_ENABLED=0 GOOS=linux GOARCH=$* go build -ldflags '$(LDFLAGS)' -o $@ ./cmd/oomwhy

$(DIST_ARCHES:%=$(BIN)/%/oomwhy-unwinder): $(BIN)/%/oomwhy-unwinder: go
	CGO_ENABLED=0 GOOS=linux GOARCH=$* go build -C unwinder -ldflags '$(LDFLAGS)' -o $(abspath $@)

$(BIN)/unwinder-licenses: go
	rm -rf $@ && deploy/packaging/unwinder-licenses.sh $@

$(GENERATED): go $(BIN)/unwinder-licenses
	rm -rf $(GENERATED) && mkdir -p $(GENERATED)/man
	cp -R $(BIN)/unwinder-licenses $(GENERATED)
	$(GO_FOR_THIS_HOST) run -ldflags '$(LDFLAGS)' -tags manpages ./cmd/oomwhy $(GENERATED)/man
	gzip -9n $(GENERATED)/man/*
	for shell in bash zsh fish; do $(GO_FOR_THIS_HOST) run ./cmd/oomwhy completion $$shell >$(GENERATED)/$$shell || exit; done

$(NFPM): | go
	GOBIN=$(abspath $(@D)) $(GO_FOR_THIS_HOST) install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)
