# The tests of profiles. The hook comes and goes under load, so the guests have a single thread.

FUZZED += ./collector/internal/profiles
PROFILE_MACHINES ?= 5.10-v1 5.10-v2 6.1-v2 6.12-v2 newest-v2

in_profile_guest = $(call in_guest,-machine $(1) -single-thread -file leaks=$(LEAKS) $(2))

.PHONY: test-profile test-profile-matrix bench-profile

test-more: test-profile

test-profile: setup build leaks
	$(call in_profile_guest,6.1-v2) -run 'Kills|WithoutEBPF' ./testenv/e2e/profile

test-profile-matrix: setup build leaks ## Profiles of leaks on five machines, or on PROFILE_MACHINES
	@failed=; for machine in $(PROFILE_MACHINES); do echo "== $$machine"; \
		$(call in_profile_guest,$$machine) -v ./testenv/e2e/profile || failed="$$failed $$machine"; done; \
		[ -z "$$failed" ] || { echo "failed on$$failed"; exit 1; }

bench-profile: setup build leaks ## Measure what profiles cost a workload that only faults pages, its neighbours and the daemon
	$(call in_profile_guest,6.12-v2) -run '^$$' -bench Cost -benchtime 7x ./testenv/e2e/profile
	$(call in_profile_guest,6.12-v2) -run '^$$' -bench Resident -benchtime 2x ./testenv/e2e/profile
