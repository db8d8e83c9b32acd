package classify

import (
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

func mib(n uint64) *uint64 { return new(n << 20) }

// using is a workload's memory. A nil limit or request is not set.
func using(usage, limit, request *uint64) event.Memory {
	return event.Memory{UsageBytes: usage, LimitBytes: limit, Request: event.Request{RequestBytes: request}}
}

// estimated is a workload whose request is known only to lie from 40 to 42 MiB.
func estimated(usage *uint64) event.Memory {
	return event.Memory{UsageBytes: usage, Request: event.Request{RequestMinBytes: mib(40), RequestMaxBytes: mib(42)}}
}

// killed is an observed kill of "app", in /pod/app.
func killed(cause mem.Cause, memory event.Memory) Facts {
	return Facts{Cause: cause, Certainty: event.Observed, Name: "app", Cgroup: "/pod/app", Memory: memory}
}

// under is a kill at the limit of a domain that is full.
func under(domain string, limit *uint64, memory event.Memory) Facts {
	f := killed(mem.CauseLimit, memory)
	f.Domain, f.DomainMemory = domain, using(limit, limit, nil)
	return f
}

func (f Facts) with(change func(*Facts)) Facts {
	change(&f)
	return f
}

func limitUnknown(f *Facts) { f.LimitUnknown = true }

type row struct {
	name    string
	facts   Facts
	message string
}

func checkRows(t *testing.T, want event.Limitation, rows ...row) {
	t.Helper()
	for _, r := range rows {
		want.Message = r.message
		if got := Classify(r.facts); got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", r.name, got, want)
		}
	}
}

func TestForced(t *testing.T) {
	const message = "Someone invoked the OOM killer by hand (SysRq-f) and it chose app."
	checkRows(t, event.Limitation{Reason: "forced", Scope: "manual", Certainty: "observed"},
		row{"nothing known", killed(mem.CauseSysRq, event.Memory{}), message},
		row{"over request and at its limit", killed(mem.CauseSysRq, using(mib(64), mib(64), mib(1))), message},
		row{"an estimate plays no part", killed(mem.CauseSysRq, estimated(mib(64))), message},
	)
}

func TestLimitExceeded(t *testing.T) {
	const own = "app reached its own memory limit of 32 MiB."
	checkRows(t, event.Limitation{Reason: "limit_exceeded", Scope: "own", Certainty: "observed", MesosReason: "REASON_CONTAINER_LIMITATION_MEMORY"},
		row{"own limit", under("/pod/app", mib(32), using(mib(32), mib(32), nil)), own},
		row{"just under it", under("/pod/app", mib(32), using(mib(31), mib(32), nil)), own},
		row{"also over request", under("/pod/app", mib(32), using(mib(32), mib(32), mib(8))), own},
		row{"an estimate plays no part", under("/pod/app", mib(32), estimated(mib(32))), own},
		row{"no figures", under("/pod/app", nil, event.Memory{}), "app reached its own memory limit."},
		row{"a limit inside it", under("/pod/app/worker", mib(16), using(mib(20), mib(64), nil)),
			"app reached a memory limit of 16 MiB set on a cgroup inside it."},
		row{"a pod of one container", under("/pod", mib(48), using(mib(46), mib(48), mib(8))),
			"app reached its memory limit of 48 MiB."},
		row{"its limit is a little lower", under("/pod", mib(48), using(mib(46), mib(47), nil)),
			"app reached its memory limit of 48 MiB."},
	)
}

func TestRequestExceeded(t *testing.T) {
	want := event.Limitation{Reason: "request_exceeded", Scope: "node", Certainty: "observed", MesosReason: "REASON_CONTAINER_MEMORY_REQUEST_EXCEEDED"}
	checkRows(t, want,
		row{"host", killed(mem.CauseHost, using(mib(410), mib(1024), mib(64))),
			"The node ran out of memory and app was using 410 MiB against a request of 64 MiB."},
		row{"BestEffort's 0 is known", killed(mem.CauseHost, using(mib(1), nil, mib(0))),
			"The node ran out of memory and app was using 1 MiB against a request of 0 B."},
	)
	want.Scope = "numa"
	checkRows(t, want, row{"NUMA", killed(mem.CauseNUMA, using(mib(100), nil, mib(64))),
		"The NUMA nodes that a cpuset or memory policy allows ran out of memory and app was using 100 MiB against a request of 64 MiB."})
	want.Scope = "parent"
	checkRows(t, want, row{"parent", under("/pod", mib(96), using(mib(56), mib(80), mib(32))),
		"A parent cgroup reached its memory limit of 96 MiB and app was using 56 MiB against a request of 32 MiB."})
	want.Scope, want.Certainty = "node", "inferred"
	checkRows(t, want, row{"above an estimated range", killed(mem.CauseHost, estimated(mib(43))),
		"The node ran out of memory and app was using 43 MiB against an estimated request of at most 42 MiB."})
}

func TestParentExhausted(t *testing.T) {
	const full = "A parent cgroup reached its memory limit of 96 MiB and "
	checkRows(t, event.Limitation{Reason: "parent_exhausted", Scope: "parent", Certainty: "observed"},
		row{"within its request", under("/pod", mib(96), using(mib(56), mib(80), mib(64))), full + "app was using 56 MiB, within its request of 64 MiB."},
		row{"no request", under("/pod", mib(96), using(mib(56), mib(80), nil)), full + "app was using 56 MiB, with no known request."},
		row{"alone with a higher limit", under("/pod", mib(96), using(mib(96), mib(97), nil)), full + "app was using 96 MiB, with no known request."},
		row{"alone with no limit", under("/pod", mib(96), using(mib(96), nil, nil)), full + "app was using 96 MiB, with no known request."},
		row{"no limit and no usage", under("/pod", mib(96), event.Memory{}), full + "app, which has no known request, was killed."},
		row{"too small for its limit to matter", under("/pod", mib(96), using(mib(8), nil, nil)).with(limitUnknown), full + "app was using 8 MiB, with no known request."},
		row{"the top of a partial mount", under("/", mib(96), using(mib(8), nil, nil)), full + "app was using 8 MiB, with no known request."},
	)
}

func TestNodeAndNUMAExhausted(t *testing.T) {
	const dry = "The node ran out of memory and "
	checkRows(t, event.Limitation{Reason: "node_exhausted", Scope: "node", Certainty: "observed"},
		row{"no request", killed(mem.CauseHost, using(mib(410), mib(4096), nil)), dry + "app was using 410 MiB, with no known request."},
		row{"exactly its request", killed(mem.CauseHost, using(mib(64), mib(64), mib(64))), dry + "app was using 64 MiB, within its request of 64 MiB."},
		row{"no name", Facts{Cause: mem.CauseHost, Certainty: event.Observed}, dry + "the workload, which has no known request, was killed."},
	)
	checkRows(t, event.Limitation{Reason: "node_exhausted", Scope: "node", Certainty: "inferred"},
		row{"at the top of an estimated range", killed(mem.CauseHost, estimated(mib(42))), dry + "app was using 42 MiB against an estimated request of at most 42 MiB."},
		row{"an inferring source", killed(mem.CauseHost, using(mib(8), nil, nil)).with(func(f *Facts) { f.Certainty = event.Inferred }),
			dry + "app was using 8 MiB, with no known request."},
	)
	checkRows(t, event.Limitation{Reason: "numa_exhausted", Scope: "numa", Certainty: "observed"},
		row{"within its request", killed(mem.CauseNUMA, using(mib(100), nil, mib(1536))),
			"The NUMA nodes that a cpuset or memory policy allows ran out of memory and app was using 100 MiB, within its request of 1.5 GiB."},
	)
}

func TestUnknownIsBetterThanAGuess(t *testing.T) {
	const (
		tooLittle = " and app was killed, but too little could be read to say why."
		parent    = "A parent cgroup reached its memory limit of 48 MiB" + tooLittle
		some      = "A cgroup reached its memory limit" + tooLittle
	)
	checkRows(t, event.Limitation{Reason: "unknown", Scope: "unknown", Certainty: "observed"},
		row{"no cause", killed(mem.CauseUnknown, using(mib(32), mib(32), mib(1))),
			"The OOM killer chose app, and the evidence does not show whose memory ran out."},
		row{"no domain", under("", nil, using(mib(32), mib(32), nil)), some},
		row{"a sibling with a longer name", under("/pod/app2", mib(48), using(mib(48), mib(48), nil)), some},
		row{"a sibling with a shorter name", under("/pod/ap", mib(48), using(mib(48), mib(48), nil)), some},
		row{"no cgroup", under("/pod", mib(48), event.Memory{}).with(func(f *Facts) { f.Cgroup = "" }), some},
		row{"a request and no usage", killed(mem.CauseHost, using(nil, nil, mib(64))), "The node ran out of memory" + tooLittle},
		row{"equal limits and no usage", under("/pod", mib(48), using(nil, mib(48), nil)), parent},
		row{"nearly all, and its limit unread", under("/pod", mib(48), using(mib(47), nil, nil)).with(limitUnknown), parent},
	)
}
