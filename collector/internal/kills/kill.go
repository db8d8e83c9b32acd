// Package kills makes the event of a kill: it joins what a source saw with what
// the registry knows, and has the classifier judge it.
package kills

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/classify"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// An event waits at most nameWait for a runtime's files, and one pass of the loop passWait in all.
const (
	nameWait = 50 * time.Millisecond
	passWait = 250 * time.Millisecond
)

// Builder is used by the collector's loop only.
type Builder struct {
	cgroups *registry.Registry
	// waitUntil is when this pass of the loop must stop waiting for names.
	waitUntil time.Time
}

// NewBuilder returns a Builder over a registry.
func NewBuilder(cgroups *registry.Registry) *Builder { return &Builder{cgroups: cgroups} }

// BeginPass renews the time that may be spent waiting for names.
func (b *Builder) BeginPass() { b.waitUntil = time.Now().Add(passWait) }

// Recent says whether files that are read now tell anything about a kill at that time.
func Recent(killed time.Time) bool { return time.Since(killed) < 5*time.Second }

// subject is the workload that an event is about.
type subject struct {
	workload.Details
	// cgroup is nil if it came and went unseen.
	cgroup *registry.Cgroup
}

func (b *Builder) subjectOf(victim event.Process, cgroupID uint64) subject {
	identity := workload.Identify(victim.Cgroup)
	wait := max(0, min(nameWait, time.Until(b.waitUntil)))
	s := subject{b.cgroups.AwaitNames(identity, wait), b.cgroups.Find(identity.Cgroup, cgroupID)}
	s.CgroupCut = victim.CgroupCut && s.Cgroup == victim.Cgroup
	return s
}

// OOMKill returns the event of an OOM kill, and the chosen victim's cgroup if the registry has it.
func (b *Builder) OOMKill(kill *source.Kill) (*event.Event, *registry.Cgroup) {
	chosen := kill.Victims[0]
	s := b.subjectOf(chosen.Process, kill.CgroupID)
	e := &event.Event{
		Time: kill.Time, Kind: event.KindOOMKill, Source: kill.Source, Workload: &s.Workload,
		Victims: kill.Victims, VictimsOmitted: kill.Omitted, Trigger: kill.Trigger,
	}
	facts := classify.Facts{Cause: kill.Cause, Certainty: kill.Certainty, Name: registry.NameOf(e.Workload), Cgroup: s.Cgroup, Domain: kill.Domain}

	var domain *registry.Cgroup
	switch {
	case kill.Domain != "":
		domain = b.cgroups.Find(kill.Domain, kill.CgroupID)
		facts.DomainMemory = b.domainMemory(kill, domain)
		e.Domain = &event.Domain{Cgroup: kill.Domain, Memory: &facts.DomainMemory}
	case kill.Cause != source.CauseLimit && kill.Cause != source.CauseUnknown:
		domain = b.cgroups.Find("/", 0)
		e.Domain = &event.Domain{Cgroup: "/", Memory: b.hostMemory(kill.Time)}
	}

	if kill.Domain == s.Cgroup {
		facts.Memory = facts.DomainMemory
	} else if s.Cgroup != "/" {
		facts.Memory = b.workloadMemory(kill, s, domain)
	}
	facts.LimitUnknown = kill.Certainty != event.Observed && (s.cgroup == nil || !s.cgroup.Configured)
	facts.Memory.Request = b.cgroups.RequestOf(s.Details, facts.Memory.RequestBytes, facts.Memory.LimitBytes, chosen.OOMScoreAdj)

	e.Memory, e.Limitation = &facts.Memory, new(classify.Classify(facts))
	e.History = b.cgroups.History(s.cgroup, kill.Time, facts.Memory.UsageBytes)
	if cgroupfs.Within(kill.Domain, s.Cgroup) {
		domain = nil
	}
	e.Consumers = b.consumers(domain, s, e)
	return e, cmp.Or(b.cgroups.Find(chosen.Cgroup, kill.CgroupID), s.cgroup)
}

// UserspaceKills returns one event for each workload that a memory killer signalled.
func (b *Builder) UserspaceKills(signalled *source.Signalled) (events []*event.Event) {
	byWorkload := map[string]*event.Event{}
	for _, victim := range signalled.Victims {
		cgroup := workload.Identify(victim.Cgroup).Cgroup
		e := byWorkload[cgroup]
		if e == nil {
			e = b.userspaceKill(signalled, victim)
			byWorkload[cgroup], events = e, append(events, e)
		}
		e.Victims = append(e.Victims, victim)
	}
	return events
}

func (b *Builder) userspaceKill(signalled *source.Signalled, first event.Victim) *event.Event {
	s := b.subjectOf(first.Process, 0)
	e := &event.Event{
		Time: signalled.Time, Kind: event.KindUserspaceKill, Source: event.SourceEBPF, Workload: &s.Workload,
		Sender: &signalled.Sender, Signal: signalled.Signal, History: b.cgroups.History(s.cgroup, signalled.Time, nil),
	}
	if len(e.History) > 0 {
		e.Memory = new(s.cgroup.Settings())
		e.Memory.UsageBytes = &e.History[len(e.History)-1].UsageBytes
		e.Memory.Request = b.cgroups.RequestOf(s.Details, s.cgroup.Request, s.cgroup.Limit, first.OOMScoreAdj)
	}
	return e
}
