package evidence

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/optional"
)

const (
	// oldestEvidence leaves the registry's minute of history reaching back to the eviction.
	oldestEvidence        = 45 * time.Second
	maxNeighbours         = 5
	maxNeighbourHistories = 2
)

// addNeighbours gives an event its domain, its consumers as they were at its time, and its diagnosis.
func (w *Evictions) addNeighbours(e *event.Event, pod *registry.Cgroup) {
	if time.Since(e.Time) > oldestEvidence {
		// What the others held is unknown, and the pod alone would look like the culprit.
		return
	}
	domain := w.addDomain(e, pod)
	if domain == nil {
		return
	}
	e.Consumers = w.consumers(e, domain)
	e.Diagnosis = diagnose.Diagnose(e)
	// The pod's processes are gone, so the survivors are the evidence only if one of them is to blame.
	if d := e.Diagnosis; d != nil && d.Culprit != nil && d.Culprit.Cgroup != e.Workload.Cgroup {
		w.AddProcesses(e)
		e.Diagnosis = diagnose.Diagnose(e)
	}
}

// addDomain chooses between the node and its memory for pods, since the kubelet
// watches both and does not say which was low.
func (w *Evictions) addDomain(e *event.Event, pod *registry.Cgroup) *registry.Cgroup {
	// The pod's heap has been freed since, and its files have not.
	own := e.Memory
	freed := event.Split{AnonBytes: own.AnonBytes, KernelBytes: own.KernelBytes, PageTableBytes: own.PageTableBytes, SlabBytes: own.SlabBytes}
	if pods := podsRoot(pod); pods != nil && pods.Limit != nil {
		usage := pods.UsageBefore(w.Cgroups.At(e.Time) + sameTick)
		stat, err := pods.Files.FullStat()
		workingSet := usage - min(usage, optional.OrZero(stat.InactiveFile))
		// The samples can trail what the kubelet saw, so half as much again still counts as low.
		if err == nil && workingSet+optional.OrZero(e.Eviction.ThresholdBytes)/2*3 >= *pods.Limit {
			e.Domain = domainOf(pods.Path, *pods.Limit, usage, plus(mem.SplitOf(stat, ""), freed))
			return pods
		}
	}
	node, err := w.Cgroups.ReadHostMemory()
	if err != nil {
		return nil
	}
	usage := min(node.Usage+*own.UsageBytes-min(*own.UsageBytes, leftOf(pod, e)), node.Total)
	e.Domain = domainOf("/", node.Total, usage, plus(mem.SplitOf(node.Stat, ""), freed))
	return w.Cgroups.Find("/", 0)
}

// leftOf is how much of an evicted pod's usage is still in memory.
func leftOf(pod *registry.Cgroup, e *event.Event) uint64 {
	if pod.Removed() {
		return e.History[len(e.History)-1].CacheBytes
	}
	return pod.Usage
}

func podsRoot(c *registry.Cgroup) *registry.Cgroup {
	for c != nil && !workload.IsPodsRoot(c.Path) {
		c = c.Parent
	}
	return c
}

func domainOf(cgroup string, limit, usage uint64, split event.Split) *event.Domain {
	memory := &event.Memory{LimitBytes: &limit, UsageBytes: &usage}
	if addsUp(split, usage) {
		memory.Split = split
	}
	return &event.Domain{Cgroup: cgroup, Memory: memory}
}

// consumers lists the pod and the largest workloads beside it. No byte is counted for two of them.
func (w *Evictions) consumers(e *event.Event, domain *registry.Cgroup) []event.Consumer {
	type holder struct {
		*registry.Cgroup
		usage uint64
	}
	var holders []holder
	moment := w.Cgroups.At(e.Time) + sameTick
	for _, c := range domain.Workloads() {
		usage := c.UsageBefore(moment)
		for _, inner := range c.Nested() {
			usage -= min(usage, inner.UsageBefore(moment))
		}
		if usage >= leastUsage && !cgroupfs.Within(c.Path, e.Workload.Cgroup) {
			holders = append(holders, holder{c, usage})
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.usage, a.usage) })
	list := []event.Consumer{{Workload: *e.Workload, UsageBytes: *e.Memory.UsageBytes, RequestBytes: e.Memory.RequestBytes, LimitBytes: e.Memory.LimitBytes}}
	for i, h := range holders[:min(len(holders), maxNeighbours-1)] {
		list = append(list, w.consumer(h.Cgroup, h.usage, e.Time, i < maxNeighbourHistories))
	}
	slices.SortStableFunc(list, func(a, b event.Consumer) int { return cmp.Compare(b.UsageBytes, a.UsageBytes) })
	return list
}

func (w *Evictions) consumer(c *registry.Cgroup, usage uint64, moment time.Time, withHistory bool) event.Consumer {
	details := w.Cgroups.Describe(c)
	consumer := event.Consumer{
		Workload: details.Workload, UsageBytes: usage, LimitBytes: c.Limit,
		RequestBytes: w.Cgroups.RequestOf(details, c.Request, c.Limit, nil).RequestBytes,
	}
	// The files of one that holds other workloads tell of those too.
	if len(c.Nested()) > 0 {
		return consumer
	}
	if stat, err := c.Files.FullStat(); err == nil && addsUp(mem.SplitOf(stat, ""), usage) {
		consumer.Split = mem.SplitOf(stat, "")
	}
	if history := w.Cgroups.History(c, moment, &event.Memory{UsageBytes: &usage}); withHistory && len(history) > 0 {
		consumer.History = &history
	}
	return consumer
}
