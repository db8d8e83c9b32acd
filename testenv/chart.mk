# The chart's tests that need no cluster. They are a module of their own, which keeps the Operator's types out of oomwhy's.

IN_CHART_MODULE = cd testenv/chart && OOMWHY_HELM=$(HELM)

.PHONY: test-chart test-rollout test-operator lint-chart

test-rules: test-rollout
test-rollout: go
	testenv/promtool.sh test rules deploy/prometheus/rollout_test.yml

test: test-chart
test-chart: go $(HELM) ## Lint the Helm chart and test what it renders
	$(HELM) lint --strict deploy/helm/oomwhy
	$(IN_CHART_MODULE) go test -count=1 .

# Kubernetes's types take long to compile, so `make test` and `make lint` leave this package out.
test-more: test-operator
test-operator: go $(HELM) $(LINT)
	$(IN_CHART_MODULE) $(abspath $(LINT)) run ./operator
	$(IN_CHART_MODULE) go test -count=1 ./operator

lint: lint-chart
lint-chart: go $(LINT)
	cd testenv/chart && $(abspath $(LINT)) run .
	cd deploy/image/roots && $(abspath $(LINT)) run .
