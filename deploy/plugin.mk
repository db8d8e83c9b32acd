# The kubectl plugin. The Makefile includes this after dist.mk.

PLUGIN_PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64
# krew wants a semantic version, which has a hyphen where a package's has a tilde.
PLUGIN_VERSION = $(subst ~,-,$(PACKAGE_VERSION))
# Where the archives will be downloaded from.
PLUGIN_URL ?= https://github.com/oomwhy/oomwhy/releases/download/v$(PLUGIN_VERSION)

.PHONY: plugin dist-plugin

plugin: go ## Build bin/kubectl-oomwhy for this machine
	go build -ldflags '$(LDFLAGS)' -o $(BIN)/ ./cmd/kubectl-oomwhy

dist: dist-plugin

# This writes the plugin's archives and its krew manifest.
dist-plugin: go
	rm -rf $(BIN)/plugin $(DIST)/kubectl-oomwhy_*
	mkdir -p $(DIST)/krew
	set -e; for platform in $(PLUGIN_PLATFORMS); do \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} go build -ldflags '$(LDFLAGS)' -o $(BIN)/plugin/$$platform/ ./cmd/kubectl-oomwhy; \
		cp LICENSE $(BIN)/plugin/$$platform/; \
		tar --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime=@$(SOURCE_DATE_EPOCH) \
			-czf $(DIST)/kubectl-oomwhy_$(PLUGIN_VERSION)_$$platform.tar.gz -C $(BIN)/plugin/$$platform $$(LC_ALL=C ls $(BIN)/plugin/$$platform); \
	done
	deploy/krew/manifest.sh '$(PLUGIN_VERSION)' '$(PLUGIN_URL)' $(DIST) $(PLUGIN_PLATFORMS) >$(DIST)/krew/oomwhy.yaml
