package job

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// measure fills in what the cgroups say of a job that is over.
func (w *monitor) measure(report *Report) {
	job, e := w.counters.levels[0], w.readings
	limit, limitErr := job.Limit()
	report.Memory.LimitBytes = limit
	if request, _ := job.Request(); request != nil {
		report.Memory.Request = event.Request{RequestBytes: request, RequestSource: event.RequestFromCgroup}
	}
	report.Memory.PeakBytes = cmp.Or(known(job.Peak()), e.last.peak)
	if report.Memory.PeakBytes == nil {
		report.Memory.PeakBytes, report.PeakSampled = e.highest, true
	}
	if used := w.group.cpuTime(); used != nil {
		report.CPUSeconds = used.Seconds()
	}
	if e.killed {
		report.Memory.UsageBytes = e.usage
		kill := w.killOf(report)
		w.findDomain(kill, report)
		w.explain(kill, report, limitErr == nil)
	}
	report.PeakWithoutCacheBytes = w.usage.peak
}

// findDomain says what ran out. It gives the kill its cause, and the report its domain.
func (w *monitor) findDomain(kill *source.Kill, report *Report) {
	var level int
	kill.Cause, level = w.readings.cause(!w.group.host.Partial && w.group.hasEveryNode())
	switch domain := w.counters.levels[level]; {
	case kill.Cause == mem.CauseHost:
		report.Domain = &event.Domain{Cgroup: "/"}
	case kill.Cause == mem.CauseLimit && w.reachedLimit(level):
		limit, _ := domain.Limit()
		kill.Domain, report.Domain = domain.Path, &event.Domain{Cgroup: domain.Path, Memory: &event.Memory{LimitBytes: limit}}
		// It ran out, so it was as good as full.
		memory := kill.Memory[domain.Path]
		memory.LimitBytes, memory.UsageBytes = limit, limit
		kill.Memory[domain.Path] = memory
	}
}

// reachedLimit tells the top of a partial v1 mount from the hidden ancestors
// whose OOMs its listener also hears.
func (w *monitor) reachedLimit(level int) bool {
	domain := w.counters.levels[level]
	if w.group.host.Unified() || domain.Path != "/" {
		return true
	}
	events, err := domain.Events()
	return err == nil && events.Max > 0
}

// hasEveryNode is false for a job that a cpuset keeps from some of the host's memory.
func (g *group) hasEveryNode() bool {
	nodes, allowed := readText("/sys/devices/system/node/has_memory"), proc.ReadStatus("/proc", proc.Self).Field("Mems_allowed_list")
	if d := g.dirs[cpuset]; d.mounted() {
		_, allowed = d.cpuset()
	}
	return covers(cmp.Or(allowed, nodes), nodes)
}

// cpuTime includes the processes that nobody waited for. It is nil on v1 without cpuacct.
func (g *group) cpuTime() *time.Duration {
	d := g.dirs[cpuacct]
	if g.host.Unified() {
		d = g.dirs[cpu]
	}
	if !d.mounted() {
		return nil
	}
	used, err := d.cgroup().CPUTime()
	if err != nil {
		return nil
	}
	return &used
}
