package kills

import (
	"cmp"
	"slices"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

const (
	// A kill lists this many consumers, and reads this many afresh to find them.
	maxConsumers  = 5
	maxCandidates = 16
	// maxNested bounds the reads for the workloads inside one candidate. The rest count as last sampled.
	maxNested = 32
	// A workload that holds others is listed only if this much is its own. Less is the kernel's bookkeeping.
	leastOwnBytes = 4 << 20
)

// consumers lists the largest workloads below a domain, with the victim's as it
// was at the kill. No byte is counted for two of them.
func (b *Builder) consumers(domain *registry.Cgroup, victim subject, e *event.Event) (list []event.Consumer) {
	if domain != nil && !Recent(e.Time) {
		// What the others held then is unknown, and the victim alone would look like the culprit.
		return nil
	}
	if e.Memory.UsageBytes != nil {
		list = append(list, event.Consumer{Workload: victim.Workload, UsageBytes: *e.Memory.UsageBytes, RequestBytes: e.Memory.RequestBytes})
	}
	if domain == nil {
		return list
	}
	for _, c := range b.candidates(domain, victim.Cgroup) {
		if usage := b.usageAtKill(c); usage > 0 {
			details := b.cgroups.Describe(c)
			request := b.cgroups.RequestOf(details, c.Request, c.Limit, nil)
			list = append(list, event.Consumer{Workload: details.Workload, UsageBytes: usage, RequestBytes: request.RequestBytes})
		}
	}
	slices.SortStableFunc(list, func(a, b event.Consumer) int { return cmp.Compare(b.UsageBytes, a.UsageBytes) })
	return list[:min(len(list), maxConsumers)]
}

// candidates are the workloads of a domain, other than the victim's, that are worth reading afresh.
func (b *Builder) candidates(domain *registry.Cgroup, victim string) []*registry.Cgroup {
	candidates := slices.DeleteFunc(domain.Workloads(), func(c *registry.Cgroup) bool {
		// The victim's figure includes the workloads inside it. The root has no figure.
		return victim != "/" && cgroupfs.Within(c.Path, victim)
	})
	// The culprit may have grown since its last sample, so those that are changing count as large.
	now := b.cgroups.Now()
	weight := func(c *registry.Cgroup) uint64 {
		if c.ChangedWithin(registry.SettleTime, now) {
			return 2*c.Usage + 64<<20
		}
		return c.Usage
	}
	slices.SortFunc(candidates, func(a, b *registry.Cgroup) int { return cmp.Compare(weight(b), weight(a)) })
	return candidates[:min(len(candidates), maxCandidates)]
}

// usageAtKill is the best figure for what a bystander itself held, or 0 if that is not worth listing.
func (b *Builder) usageAtKill(c *registry.Cgroup) uint64 {
	// It may have been the next to die, so its last sample counts too.
	before := c.Usage - min(c.Usage, c.Cache)
	own := b.readOwnUsage(c)
	switch {
	case len(c.Nested()) == 0:
		return max(before, own)
	case own < leastOwnBytes:
		return 0
	}
	return own
}

// readOwnUsage reads a workload's usage less that of the workloads inside it.
func (b *Builder) readOwnUsage(c *registry.Cgroup) uint64 {
	b.cgroups.ReadUsage(c)
	nested := c.Nested()
	if len(nested) == 0 {
		return c.Usage
	}
	first := c.Usage
	for _, inner := range nested[:min(len(nested), maxNested)] {
		b.cgroups.ReadUsage(inner)
	}
	// The inner ones grow and die between these reads. With the lower of two
	// readings, neither change is taken for the outer one's memory.
	b.cgroups.ReadUsage(c)
	own := c.OwnUsage()
	return own - min(own, c.Usage-min(c.Usage, first))
}
