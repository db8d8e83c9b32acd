package evidence

import (
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// UserspaceKills returns one event for each workload that a memory killer signalled.
func (b *Gatherer) UserspaceKills(signalled *source.Signalled) (events []*event.Event) {
	byWorkload := map[string]*event.Event{}
	var domains []*registry.Cgroup
	for _, victim := range signalled.Victims {
		cgroup := workload.Identify(victim.Cgroup).Cgroup
		e := byWorkload[cgroup]
		if e == nil {
			s := b.subjectOf(victim.Process, 0)
			e = b.userspaceKill(signalled, s, victim)
			byWorkload[cgroup], events, domains = e, append(events, e), append(domains, fullAncestor(s.cgroup, e))
		}
		e.Victims = append(e.Victims, victim)
	}
	for i, e := range events {
		b.AddEvidence(e, domains[i])
	}
	return events
}

func (b *Gatherer) userspaceKill(signalled *source.Signalled, s subject, first event.Victim) *event.Event {
	e := &event.Event{
		Time: signalled.Time, Kind: event.KindUserspaceKill, Source: event.SourceEBPF, Workload: &s.Workload,
		Sender: &signalled.Sender, Signal: signalled.Signal, History: b.cgroups.History(s.cgroup, signalled.Time, nil),
	}
	if len(e.History) > 0 {
		e.Memory = new(s.cgroup.Settings())
		e.Memory.UsageBytes = &e.History[len(e.History)-1].UsageBytes
		e.Memory.Request = b.cgroups.RequestOf(s.Details, s.cgroup.Request, s.cgroup.Limit, first.OOMScoreAdj)
		b.chooseSplit(e.Memory, s.cgroup, e.Time)
	}
	return e
}

// fullAncestor is the nearest cgroup at or above a victim's that was near a limit of its own
// when the signal was sent. A killer does not say what it acted on, and with none it was the node.
func fullAncestor(victim *registry.Cgroup, e *event.Event) *registry.Cgroup {
	for c := victim; c != nil; c = c.Parent {
		usage := c.Usage
		if e.Memory != nil && e.Memory.UsageBytes != nil {
			// The victim's memory may have been freed since.
			usage += *e.Memory.UsageBytes - min(*e.Memory.UsageBytes, victim.Usage)
		}
		if c.WouldBeNearLimit(usage) {
			return c
		}
	}
	return nil
}
