# The Helm chart, and the manifests that are generated from it. The Makefile includes this.

HELM_VERSION := 4.2.0
HELM         := $(abspath $(CACHE))/helm-$(HELM_VERSION)/bin/helm

.PHONY: generate-manifests check-manifests

generate: generate-manifests
generate-manifests: $(HELM) ## Write deploy/kubernetes again from the chart, the rules and the dashboard
	deploy/helm/generate.sh $(HELM)

check-generated: check-manifests
check-manifests: generate-manifests
	git diff --exit-code -- deploy/kubernetes deploy/helm/oomwhy/files

$(HELM): | go
	@echo "installing helm $(HELM_VERSION) into $(@D)"
	@if command -v micromamba >/dev/null; then micromamba create -q -y -p $(dir $(@D)) --override-channels -c conda-forge kubernetes-helm=$(HELM_VERSION); \
	else GOBIN=$(@D) $(GO_FOR_THIS_HOST) install helm.sh/helm/v4/cmd/helm@v$(HELM_VERSION); fi
