package collector

import (
	"cmp"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// A kill lists this many consumers, and reads this many afresh to find them.
const (
	maxConsumers  = 5
	maxCandidates = 16
)

// consumers lists the largest workloads below a domain, with the victim's as it was at the kill.
func (c *Collector) consumers(domain *node, victim subject, e *event.Event) (list []event.Consumer) {
	if domain != nil && !stillCurrent(e.Time) {
		// What the others held then is unknown, and the victim alone would look like the culprit.
		return nil
	}
	if e.Memory.UsageBytes != nil {
		list = append(list, event.Consumer{Workload: victim.Workload, UsageBytes: *e.Memory.UsageBytes, RequestBytes: e.Memory.RequestBytes})
	}
	if domain == nil {
		return list
	}
	var candidates []*node
	workloadsBelow(domain, func(n *node) {
		if n.Path != victim.Cgroup {
			candidates = append(candidates, n)
		}
	})
	// The culprit may have grown since its last sample, so those that are changing count as large.
	now := c.now()
	weight := func(n *node) uint64 {
		if n.recent != nil && now-n.changedAt < hotTime {
			return 2*n.usage + 64<<20
		}
		return n.usage
	}
	slices.SortFunc(candidates, func(a, b *node) int { return cmp.Compare(weight(b), weight(a)) })
	for _, n := range candidates[:min(len(candidates), maxCandidates)] {
		// It may also have been the next to die.
		before := n.usage - min(n.usage, n.cache)
		c.readUsage(n)
		if usage := max(before, n.usage); usage > 0 {
			details := c.describe(n)
			list = append(list, event.Consumer{Workload: details.Workload, UsageBytes: usage, RequestBytes: c.requestOf(details, n.request, n.limit, nil).RequestBytes})
		}
	}
	slices.SortStableFunc(list, func(a, b event.Consumer) int { return cmp.Compare(b.UsageBytes, a.UsageBytes) })
	return list[:min(len(list), maxConsumers)]
}
