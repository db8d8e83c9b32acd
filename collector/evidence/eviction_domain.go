package evidence

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// oldestEvidence leaves the registry's minute of history reaching back to the eviction.
const oldestEvidence = 45 * time.Second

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
		// They are read now, whatever the event's time.
		e.Processes, e.ProcessGroups, e.ProcessCount = w.largestOf(w.recentReading(e.Domain.Cgroup, w.mayWait(scanWait)))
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
		usage := pods.UsageBefore(w.cgroups.At(e.Time) + sameTick)
		stat, err := pods.Files.FullStat()
		workingSet := usage - min(usage, mem.OrZero(stat.InactiveFile))
		// The samples can trail what the kubelet saw, so half as much again still counts as low.
		if err == nil && workingSet+mem.OrZero(e.Eviction.ThresholdBytes)/2*3 >= *pods.Limit {
			e.Domain = domainOf(pods.Path, *pods.Limit, usage, stat.Plus(freed))
			return pods
		}
	}
	node, err := w.cgroups.ReadHostMemory()
	if err != nil {
		return nil
	}
	usage := min(node.Usage+*own.UsageBytes-min(*own.UsageBytes, leftOf(pod, e)), node.Total)
	e.Domain = domainOf("/", node.Total, usage, node.Stat.Plus(freed))
	return w.cgroups.Find("/", 0)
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
	if addsUp(split, usage, readApart) {
		memory.Split = split
	}
	return &event.Domain{Cgroup: cgroup, Memory: memory}
}

// consumers lists the pod and the largest workloads beside it, as they were sampled at the event's time.
func (w *Evictions) consumers(e *event.Event, domain *registry.Cgroup) []event.Consumer {
	var holders []holder
	moment := w.cgroups.At(e.Time) + sameTick
	for _, c := range domain.Workloads() {
		usage := c.Own(func(c *registry.Cgroup) uint64 { return c.UsageBefore(moment) })
		if usage >= leastUsage && !cgrouppath.Within(c.Path, e.Workload.Cgroup) {
			holders = append(holders, holder{c, usage})
		}
	}
	return w.rank(e, holders)
}
