# The suites that `make test` chooses from. docs/testing.md says what each one shows.

# These are set on make's command line. The environment is not heard, so that it cannot narrow what CI runs.
SUITES     = ci
MACHINES   =
RUN        =
TEST_FLAGS =
FUZZTIME   = 2000x

# A group stands for its suites. Together, those of ci must take less than 25 minutes on two cores.
group.ci   = unit fuzz rules chart e2e job group-kill diagnosis some-incidents warning harm one-profile report receivers upgrade v1 hooks symbols lockdown
group.more = newest refused scale profile huge-pages slack churn crashes mglru first-report operator
group.node = node-runtimes node-kubelet node-cluster node-chart node-deaths node-leaks node-packages node-manual node-freeze node-v1 apiserver

# $(call on_host,COMMAND)
suite.unit      = $(call on_host,testenv/setup.sh gcc libc6-dev && CGO_ENABLED=1 go test -race ./... $(call tests,)) \
                  $(call on_host,go test ./exporter $(call tests,-run TestAScrapeAllocates)) \
                  $(call on_host,go test -C unwinder ./... $(call tests,)) \
                  $(call on_host,go test -C testenv/otlpdecode ./... $(call tests,)) \
                  $(call on_host,go test -C deploy/image/roots . $(call tests,))
suite.fuzz      = $(call on_host,testenv/fuzz.sh '$(or $(value RUN),.)' $(FUZZTIME))
suite.rules     = $(call on_host,testenv/promtool.sh test rules deploy/prometheus/*_test.yml)
suite.chart     = $(call on_host,$(HELM) lint --strict deploy/helm/oomwhy && OOMWHY_HELM=$(HELM) go test -C testenv/chart -count=1 . $(call tests,))
suite.operator  = $(call on_host,cd testenv/chart && $(LINT) run ./operator && OOMWHY_HELM=$(HELM) go test -count=1 ./operator $(call tests,))
suite.apiserver = $(call on_host,OOMWHY_KUBE_BIN=$(KUBE_BIN) OOMWHY_HELM=$(HELM) go test -count=1 -tags apiserver ./testenv/apiserver $(call tests,))

# $(call in_guest,MACHINES,PACKAGES,TESTS,GUEST FLAGS,TEST FLAGS)
# Where hooks come and go under load, the guest has a single thread.
suite.e2e          = $(call in_guest,6.1-v2,./testenv/e2e,-skip LongGroupKill,-limit 20m)
suite.job          = $(call in_guest,6.1-v2,./testenv/e2e/job)
suite.group-kill   = $(call in_guest,6.1-v2,./testenv/e2e,-run LongGroupKill,-memory 2048)
suite.v1           = $(call in_guest,5.10-v1,./testenv/e2e,-run 'Verdicts|Eventfd|IdleCgroups|^TestEpisodes')
suite.newest       = $(call in_guest,newest-v2,./testenv/e2e,-run Verdicts)
suite.diagnosis    = $(call in_guest,6.1-v2,./testenv/e2e/diagnosis,-run TestDiagnoses,-drivers)
suite.incidents    = $(call in_guest,6.12-v2,./testenv/e2e/incidents,-skip Errors,$(with_incidents) -file classes=$(CLASSES) -limit 30m,-v)
suite.some-incidents = $(call in_guest,6.12-v2,./testenv/e2e/incidents,-run 'Redis|Make|Briefly' -skip /redis_save,$(with_incidents) -file classes=$(CLASSES))
suite.errors       = $(call in_guest,6.12-v2,./testenv/e2e/incidents,-run Errors -skip Briefly,$(with_incidents) -file classes=$(CLASSES) -limit 20m,-v)
suite.runtimes     = $(call in_guest,6.1-v2,./testenv/e2e/diagnosis,-run TestRuntimes,-runtimes -memory 1024)
suite.warning      = $(call in_guest,6.1-v2,./testenv/e2e/warning,-skip TestScale)
suite.scale        = $(call in_guest,6.1-v2,./testenv/e2e/warning,-run TestScale,-memory 3072,-v)
suite.mglru        = $(call in_guest,6.12-v2,./testenv/e2e/warning,-run NodeThrashing)
suite.harm         = $(call in_guest,6.1-v2,./testenv/e2e/harm)
suite.one-profile  = $(call in_guest,6.1-v2,./testenv/e2e/profile,-run TestTheUnwinder,$(with_leaks) $(with_unwinder))
suite.profile      = $(call in_guest,6.1-v2,./testenv/e2e/profile,-skip MultiSize,$(with_leaks) $(with_unwinder))
suite.huge-pages   = $(call in_guest,6.12-v2,./testenv/e2e/profile,-run MultiSize,$(with_leaks))
suite.leaks        = $(call in_guest,6.12-v2,./testenv/e2e/leaks,,$(with_leaks) $(with_unwinder) -file java-leak=$(JAVA_LEAK) -runtimes -memory 1536 -limit 20m,-v)
suite.symbols      = $(call in_guest,5.10-v2,./internal/symbols,-run ^TestGuest)
suite.hooks        = $(call in_guest,6.1-v1,./bpf ./cgroupfs ./collector/source/notify,-run ^TestGuest)
suite.receivers    = $(call in_guest,6.1-v2,./testenv/e2e/receivers,-skip Slack,$(with_decoder))
suite.slack        = $(call in_guest,6.12-v2,./testenv/e2e/receivers,-run Slack,$(with_decoder) -single-thread)
suite.upgrade      = $(foreach binary,$(RELEASED_BINARIES),$(call in_guest,6.1-v2,./testenv/e2e/upgrade,,-file bin/oomwhy-released=$(binary)))
suite.report       = $(call in_guest,6.1-v2,./testenv/e2e/report,,$(with_last_release))
suite.first-report = $(call in_guest,6.1-v2,./testenv/e2e/report,,$(with_first_release))
suite.lockdown     = $(call in_guest,6.12-v2,./testenv/e2e/refused,-run Lockdown,-append lockdown=confidentiality)
suite.refused      = $(call in_guest,6.1-hybrid 6.18-v2,./testenv/e2e/refused,-skip Lockdown,-append psi=0)
suite.containers   = $(call in_guest,6.1-v1 6.1-v2,./testenv/e2e/container)
suite.crashes      = $(call in_guest,6.12-v2,./testenv/e2e/stress,-run KilledAtRandom,-memory 1024 -single-thread,-short)
suite.storms       = $(call in_guest,6.12-v2,./testenv/e2e/stress,-run Storm,-memory 1024 -single-thread -limit 30m,-v)
suite.churn        = $(call in_guest,6.12-v2,./testenv/e2e/stress,-run Churn,-memory 1024)
suite.soak         = $(call in_guest,6.12-v2,./testenv/e2e/stress,,-memory 1024 -single-thread -limit 4h,-v -soak)
suite.kernels      = $(call in_guest,6.12-v2,./testenv/e2e/kernels,-run 'KeepTheSplit|BadBTF') \
                     $(call in_guest,6.18-v2,./testenv/e2e/kernels,-run KeepTheSplit) \
                     $(call in_guest,newest-v2,./testenv/e2e/kernels,-run SplitIsLost) \
                     $(call in_guest,6.1-rt-v1,./testenv/e2e/kernels,-run RealTime)
suite.large        = $(call in_guest,6.12-v2,./testenv/e2e/kernels,-run ManyCPUs,-cpus 64 -memory 1024 -single-thread) \
                     $(call in_guest,6.1-v2,./testenv/e2e/kernels,-run Vhost,-drivers)
suite.arm64        = $(call in_guest,6.12-arm64-16k-v2,./testenv/e2e,-run TestVerdicts) \
                     $(call in_guest,6.1-arm64-v2,./testenv/e2e/kernels,-run WithoutFentry)

# $(call in_node,TESTS,NODE FLAGS)
suite.node-runtimes = $(call in_node,-skip 'TestKubelet|TestCluster|TestChart|TestProfile|TestFreeze|TestDeaths|TestManual|$(package_tests)')
suite.node-kubelet  = $(call in_node,-run TestKubelet,$(call with_kube,kubelet))
suite.node-cluster  = $(call in_node,-run TestCluster,-memory 2560 $(call with_kube,kubelet kube-apiserver etcd))
suite.node-chart    = $(call in_node,-run TestChart,-memory 3072 -limit 25m -file bin/helm=$(HELM) -file leaks=$(LEAKS) \
                          -file bin/kubectl-oomwhy=$(abspath $(BIN))/kubectl-oomwhy \
                          $(call with_kube,kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler etcd))
suite.node-deaths   = $(call in_node,-run TestDeaths,-memory 2048 -file incidents=$(abspath testenv/incidents) -file classes=$(CLASSES))
suite.node-leaks    = $(call in_node,-run TestProfile,-memory 2048 -file leaks=$(LEAKS) -file java-leak=$(JAVA_LEAK))
suite.node-packages = $(call in_node,-run '$(package_tests)')
suite.node-manual   = $(call in_node,-run TestManual,-file README.md=$(abspath README.md) -file troubleshooting.md=$(abspath docs/troubleshooting.md))
suite.node-freeze   = $(call in_node,-run TestFreeze,-memory 1024 -limit 25m)
# Only on cgroup v1 does the daemon write to a cgroup, which the unit's sandbox must allow.
suite.node-v1       = $(call in_node,-run 'TestService/^(eBPF|fallback)$$',-v1)

# `make bench` chooses from these.
suite.bench-peers   = $(call on_host,$(call guest_test,$(NODE) -memory 6144 -limit 2h $(with_last_release)) ./testenv/bench -v $(call tests,) $(BENCH_FLAGS))
suite.bench-exec    = $(call in_guest,6.12-v2,./testenv/e2e/diagnosis,-run NONE,,-bench ForkAndExec -benchtime 5x)
suite.bench-errors  = $(call in_guest,6.12-v2,./bpf,-run NONE,,-bench Hooks -benchtime 60x) \
                      $(call in_guest,6.12-v2,./testenv/e2e/incidents,-run NONE,$(with_incidents) -file classes=$(CLASSES) -memory 3072,-bench IdleJVMs -benchtime 2x)
suite.bench-outputs = $(call on_host,testenv/setup.sh ca-certificates) \
                      $(call in_guest,6.1-v2,./testenv/e2e/receivers,-run NONE,-file authorities=/etc/ssl/certs/ca-certificates.crt,-bench RSS -benchtime 7x)
suite.bench-profile = $(call in_guest,6.12-v2,./testenv/e2e/profile,-run NONE,$(with_leaks),-bench Cost -benchtime 7x) \
                      $(call in_guest,6.12-v2,./testenv/e2e/profile,-run NONE,$(with_leaks),-bench Resident -benchtime 2x) \
                      $(call in_guest,6.12-v2,./testenv/e2e/profile,-run NONE,$(with_leaks) $(with_unwinder) -runtimes -memory 1024,-bench Unwinder -benchtime 5x)
suite.bench-history = $(call on_host,go test ./collector/history -run NONE -bench ThousandIdle) \
                      $(call on_host,go test ./collector/history -run NONE -bench ThousandResident) \
                      $(call on_host,go test ./cmd/oomwhy -run NONE -bench 'Report|LargeJournal' -benchtime 3x)

package_tests      = TestService|TestDeb|TestRPM|TestTarball
with_incidents     = -runtimes -memory 1024 -file incidents=$(abspath testenv/incidents)
with_leaks         = -single-thread -file leaks=$(LEAKS)
with_unwinder      = -file bin/oomwhy-unwinder=$(UNWINDER)
with_decoder       = -file bin/otlpdecode=$(OTLPDECODE) -file secret-command-lines.tsv=$(abspath collector/cmdline/testdata/secret-command-lines.tsv)
with_first_release = -file bin/oomwhy-released=$(firstword $(RELEASED_BINARIES))
with_last_release  = -file bin/oomwhy-released=$(lastword $(RELEASED_BINARIES))
with_kube          = $(foreach program,$(1),-file bin/$(program)=$(KUBE_BIN)/$(program))

# Each of these three makes shell commands that say what they run, and note a failure without stopping.
on_host  = $(call step,$(suite),$(1))
in_guest = $(foreach machine,$(or $(machines),$(1)),$(call step,$(suite) on $(machine),$(if $(findstring arm64,$(machine)),GOARCH=arm64) \
	$(call guest_test,$(GUEST) -machine $(machine) $(4)) $(2) $(5) $(call tests,$(3))))
in_node  = $(call step,$(suite),$(call guest_test,$(NODE) -limit 15m $(2) -oomwhy $(abspath $(BIN))/amd64/oomwhy \
	-file deploy=$(abspath deploy) -file dist=$(abspath $(DIST))) ./testenv/node -v $(call tests,$(1)))

step       = echo "== $(1), at $$(($$(date +%s) - began)) s"; ($(2)) || failed="$$failed; $(1)";
guest_test = go test -tags guest -count=1 -p 1 -timeout 0 -exec "$(strip $(1))"
tests      = $(if $(value RUN),-run '$(value RUN)',$(1)) $(TEST_FLAGS)
machines   = $(patsubst all,5.10-v1 5.10-v2 6.1-v1 6.1-hybrid 6.1-v2 6.12-v2 6.18-v2 newest-v2,$(MACHINES))

chosen   := $(foreach name,$(SUITES),$(or $(group.$(name)),$(name)))
unknown  := $(strip $(foreach suite,$(chosen),$(if $(value suite.$(suite)),,$(suite))))
ifneq ($(if $(chosen),$(unknown),none),)
$(error no suite is called "$(unknown)"; set SUITES to some of: $(sort $(patsubst group.%,%,$(patsubst suite.%,%,$(filter group.% suite.%,$(.VARIABLES))))))
endif
commands_of = $(foreach suite,$(1),$(suite.$(suite)))
commands   := $(call commands_of,$(chosen))
# Guests spend much of their time waiting, so these two run beside the others, at a low priority. What they print comes last.
beside     := $(if $(filter-out unit fuzz,$(chosen)),$(filter unit fuzz,$(chosen)))

suite_inputs = $(foreach input,$(INPUTS),$(findstring $(input),$(commands))) $(if $(findstring GOARCH=arm64,$(commands)),$(ARM64_GUEST)) \
	$(if $(filter node-%,$(chosen)),dist-amd64 image-amd64) $(if $(filter node-chart,$(chosen)),image plugin)
run_suites   = began=$$(date +%s) failed= log=$$(mktemp); \
	(renice -n 10 -p $$(exec sh -c 'echo $$PPID') >/dev/null; $(call commands_of,$(beside)) printf %s "$$failed" >$$log.failed) >$$log 2>&1 & \
	trap 'kill $$! 2>/dev/null; rm -f $$log $$log.failed' EXIT; $(call commands_of,$(filter-out $(beside),$(chosen))) \
	wait; cat $$log; failed="$$failed$$(cat $$log.failed || echo '; $(beside)')"; \
	echo "== done, at $$(($$(date +%s) - began)) s"; [ -z "$$failed" ] || { echo "failed:$${failed\#;}"; exit 1; }
