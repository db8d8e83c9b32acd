# Helm, which tests the chart and generates the manifests from it. The Makefile includes this.

HELM_VERSION := 4.2.0
HELM         := $(abspath $(CACHE))/helm-$(HELM_VERSION)/bin/helm

$(HELM): | go
	@echo "installing helm $(HELM_VERSION) into $(@D)"
	@if command -v micromamba >/dev/null; then micromamba create -q -y -p $(dir $(@D)) --override-channels -c conda-forge kubernetes-helm=$(HELM_VERSION); \
	else GOBIN=$(@D) $(GO_FOR_THIS_HOST) install helm.sh/helm/v4/cmd/helm@v$(HELM_VERSION); fi
