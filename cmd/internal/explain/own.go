package explain

import (
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// atOwnLimit says whether the memory that ran short is the workload's own, so that the domain's figures would repeat its own.
func atOwnLimit(e *event.Event) bool {
	limit := memoryOf(e).LimitBytes
	if e.Workload == nil || e.Domain == nil || limit == nil {
		return false
	}
	if e.Limitation != nil {
		// A pod of one container has that container's limit, and may reach it first. Any other parent must be named.
		itself := e.Workload.PodUID != "" || e.Workload.Pod != "" || cgrouppath.Within(e.Domain.Cgroup, e.Workload.Cgroup)
		return itself && e.Limitation.Scope == event.ScopeOwn && *limit == mem.OrZero(domainMemoryOf(e).LimitBytes)
	}
	return e.Domain.Cgroup == e.Workload.Cgroup && e.Domain.Cgroup != "/"
}

// figures lists the workload's sizes. At its own limit, it leaves out those that equal the limit or that the chart gives.
func figures(e *event.Event, chart plot) []string {
	m := *memoryOf(e)
	if atOwnLimit(e) {
		for _, n := range []**uint64{&m.UsageBytes, &m.PeakBytes} {
			if *n != nil && event.FormatBytes(**n) == event.FormatBytes(*m.LimitBytes) {
				*n = nil
			}
		}
	}
	used := "%s used"
	if m.UsageAtLeast {
		used = "at least %s used"
	}
	parts := present(formatSize(used, m.UsageBytes), request(m.Request),
		formatSize("high %s", m.HighBytes), formatSize("limit %s", m.LimitBytes), formatSize("peak %s", m.PeakBytes))
	return slices.DeleteFunc(parts, func(part string) bool { return atOwnLimit(e) && chart.gives(part) })
}

// accountRepeatsSplit says whether the account has no part that the workload's split lacks.
func accountRepeatsSplit(e *event.Event) bool {
	a := accountOf(e)
	return atOwnLimit(e) && split(memoryOf(e).Split) != "" &&
		max(mem.OrZero(a.LeftBehindBytes), mem.OrZero(a.HugePageBytes), mem.OrZero(a.ZswapBytes)) < max(a.SizeBytes/100, leastShown)
}

// titleGivesCgroup says whether the workload's name is enough to find its cgroup.
func titleGivesCgroup(e *event.Event) bool {
	w := e.Workload
	return w != nil && !w.CgroupCut && (w.DisplayName() == w.Cgroup || w.Cgroup == "/system.slice/"+w.DisplayName() || w.Name != "" && atOwnLimit(e))
}
