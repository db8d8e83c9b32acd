package evidence

import (
	"cmp"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// AddEvidence gives an event that the kernel did not decide its consumers,
// processes, account and diagnosis, from what can be read now. A nil domain is the
// node. For an event that is no longer recent, it uses only what the event has.
func (b *Gatherer) AddEvidence(e *event.Event, domain *registry.Cgroup) {
	ofHost := isHost(e, domain)
	domain = cmp.Or(domain, b.cgroups.Find("/", 0))
	if domain != nil && Recent(e.Time) {
		node := b.addDomain(e, domain, ofHost)
		e.Earlier = b.cgroups.Earlier(b.cgroups.Find(e.Workload.Cgroup, 0), e.Time)
		e.Consumers = b.consumers(e, domain)
		seen := &source.Kill{Time: e.Time, Domain: domain.Path}
		b.addProcesses(e, seen)
		b.addAccount(e, domain, node, seen)
	} else {
		b.completeVictims(e.Victims)
	}
	e.Diagnosis = diagnose.Diagnose(e)
}

// addDomain fills in what the event's domain lacks, and returns the node's memory if that is the domain.
func (b *Gatherer) addDomain(e *event.Event, domain *registry.Cgroup, ofHost bool) *mem.Node {
	e.Domain = cmp.Or(e.Domain, &event.Domain{Cgroup: domain.Path})
	if ofHost {
		node := b.nodeBefore(e.Time)
		if node == nil && len(e.Victims) == 0 {
			node = b.nodeNow()
		}
		e.Domain.Memory = b.nodeMemory(node, e.Time)
		if len(e.Victims) == 0 {
			e.Domain.Memory.SplitRead = ""
		}
		return node
	}
	memory := cmp.Or(e.Domain.Memory, new(domain.Settings()))
	e.Domain.Memory, memory.UsageBytes = memory, cmp.Or(memory.UsageBytes, new(domain.Usage))
	if memory.AnonBytes == nil {
		b.chooseSplit(memory, domain, e.Time)
	}
	if len(e.Victims) == 0 {
		memory.SplitRead = ""
	}
	return nil
}
