package evidence

import (
	"cmp"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

const (
	// A kill lists this many consumers, and reads this many afresh to find them.
	maxConsumers  = 5
	maxCandidates = 16
	// This many of the others come with their history, since one may be the culprit.
	maxHistories = 2
	// maxNested bounds the reads for the workloads inside one candidate. The rest count as last sampled.
	maxNested = 32
	// A workload that holds others is listed only if this much is its own. Less is the kernel's bookkeeping.
	leastOwnBytes = 4 << 20
)

// consumers lists the largest workloads in an event's domain by usage and swap,
// with its own workload as it was at the event. No byte is counted for two of them.
func (b *Gatherer) consumers(e *event.Event, domain *registry.Cgroup) []event.Consumer {
	own := e.Workload.Cgroup
	shared := e.Domain != nil && (own == "/" || !cgrouppath.Within(e.Domain.Cgroup, own))
	if shared && (domain == nil || !Recent(e.Time)) {
		// What the others held then is unknown, and the victim alone would look like the culprit.
		return nil
	}
	var holders []holder
	if shared {
		for _, c := range b.candidates(domain, own) {
			if usage := b.usageAtKill(c); usage+c.Swap > 0 {
				holders = append(holders, holder{c, usage})
			}
		}
	}
	return b.rank(e, holders)
}

// holder is a workload beside an event's own, with what it held itself at the event.
type holder struct {
	*registry.Cgroup
	usage uint64
}

// rank lists the largest of some holders and the event's own workload.
func (b *Gatherer) rank(e *event.Event, holders []holder) (list []event.Consumer) {
	slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Compare(b.usage+b.Swap, a.usage+a.Swap) })
	for i, h := range holders[:min(len(holders), maxConsumers)] {
		list = append(list, b.consumer(h, e, i < maxHistories))
	}
	size := func(c event.Consumer) uint64 {
		if c.Workload.Cgroup == e.Workload.Cgroup && e.Memory != nil {
			return c.UsageBytes + known(e.Memory.SwapBytes)
		}
		return c.UsageBytes + known(c.SwapBytes)
	}
	if m := e.Memory; m != nil && m.UsageBytes != nil && e.Workload.Cgroup != "/" && e.Workload.Cgroup != "" {
		list = slices.Insert(list, 0, event.Consumer{Workload: *e.Workload, UsageBytes: *m.UsageBytes, RequestBytes: m.RequestBytes, LimitBytes: m.LimitBytes})
	}
	slices.SortStableFunc(list, func(a, b event.Consumer) int { return cmp.Compare(size(b), size(a)) })
	return list[:min(len(list), maxConsumers)]
}

// consumer says what a holder's memory is made of.
func (b *Gatherer) consumer(h holder, e *event.Event, withHistory bool) event.Consumer {
	details, memory := b.cgroups.Describe(h.Cgroup), event.Memory{UsageBytes: &h.usage}
	consumer := event.Consumer{
		Workload: details.Workload, UsageBytes: h.usage, LimitBytes: h.Limit,
		RequestBytes: b.cgroups.RequestOf(details, h.Request, h.Limit, nil).RequestBytes,
	}
	// The files of one that holds other workloads tell of those too.
	if len(h.Nested()) > 0 {
		return consumer
	}
	if e.Eviction == nil {
		b.chooseSplit(&memory, h.Cgroup, e.Time)
	} else if stat, err := h.Files.FullStat(); err == nil && addsUp(stat.Split, h.usage, readApart) {
		// The kubelet tells of an eviction late, and the neighbours have gone on since.
		memory.Split = stat.Split
	}
	consumer.Split = memory.Split
	if history := b.cgroups.History(h.Cgroup, e.Time, &memory); withHistory && len(history) > 0 {
		consumer.History = &history
		if earlier := b.cgroups.Earlier(h.Cgroup, e.Time); len(earlier) > 0 {
			consumer.Earlier = &earlier
		}
	}
	return consumer
}

// candidates are the workloads of a domain, other than the victim's, that are worth reading afresh.
func (b *Gatherer) candidates(domain *registry.Cgroup, victim string) []*registry.Cgroup {
	candidates := slices.DeleteFunc(domain.Workloads(), func(c *registry.Cgroup) bool {
		// The victim's figure includes the workloads inside it. The root has no figure.
		return victim != "/" && cgrouppath.Within(c.Path, victim)
	})
	// The culprit may have grown since its last sample, so those that are changing count as large.
	now := b.cgroups.Now()
	weight := func(c *registry.Cgroup) uint64 {
		if c.ChangedWithin(registry.SettleTime, now) {
			return 2*(c.Usage+c.Swap) + 64<<20
		}
		return c.Usage + c.Swap
	}
	slices.SortFunc(candidates, func(a, b *registry.Cgroup) int { return cmp.Compare(weight(b), weight(a)) })
	return candidates[:min(len(candidates), maxCandidates)]
}

// usageAtKill is the best figure for what a bystander itself held, or 0 if that is not worth listing.
func (b *Gatherer) usageAtKill(c *registry.Cgroup) uint64 {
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
func (b *Gatherer) readOwnUsage(c *registry.Cgroup) uint64 {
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
