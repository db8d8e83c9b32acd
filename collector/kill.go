package collector

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/classify"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// An event waits at most nameWait for a runtime's files, and one pass of the loop passWait in all.
const (
	nameWait = 50 * time.Millisecond
	passWait = 250 * time.Millisecond
)

// subject is the workload that an event is about.
type subject struct {
	workload.Details
	// node is nil if the cgroup came and went unseen.
	node *node
}

func (c *Collector) subjectOf(victim event.Process, cgroupID uint64) subject {
	identity := workload.Identify(victim.Cgroup)
	wait := max(0, min(nameWait, passWait-time.Since(c.LastBeat())))
	s := subject{c.options.Names.Await(identity, wait), c.find(identity.Cgroup, cgroupID)}
	s.CgroupCut = victim.CgroupCut && s.Cgroup == victim.Cgroup
	if s.node != nil && s.node.identity != nil {
		c.describe(s.node)
	}
	return s
}

// nameOf is what a sentence calls a workload.
func nameOf(w *event.Workload) string {
	if w.Cgroup == "/" {
		return "a process in the root cgroup"
	}
	return w.DisplayName()
}

func (c *Collector) killEvent(kill *source.Kill) *event.Event {
	chosen := kill.Victims[0]
	s := c.subjectOf(chosen.Process, kill.CgroupID)
	e := &event.Event{
		Time: kill.Time, Kind: event.KindOOMKill, Source: kill.Source, Workload: &s.Workload,
		Victims: kill.Victims, VictimsOmitted: kill.Omitted, Trigger: kill.Trigger,
	}
	c.countKill(cmp.Or(c.find(chosen.Cgroup, kill.CgroupID), s.node), kill.Visits)
	facts := classify.Facts{Cause: kill.Cause, Certainty: kill.Certainty, Name: nameOf(e.Workload), Cgroup: s.Cgroup, Domain: kill.Domain}

	var domain *node
	switch {
	case kill.Domain != "":
		domain = c.find(kill.Domain, kill.CgroupID)
		facts.DomainMemory = c.domainMemory(kill, domain)
		e.Domain = &event.Domain{Cgroup: kill.Domain, Memory: &facts.DomainMemory}
	case kill.Cause != source.CauseLimit && kill.Cause != source.CauseUnknown:
		domain = c.byPath["/"]
		e.Domain = &event.Domain{Cgroup: "/", Memory: c.hostMemory(kill.Time)}
	}

	if kill.Domain == s.Cgroup {
		facts.Memory = facts.DomainMemory
	} else if s.Cgroup != "/" {
		facts.Memory = c.workloadMemory(kill, s, domain)
	}
	facts.LimitUnknown = kill.Certainty != event.Observed && (s.node == nil || !s.node.configured)
	facts.Memory.Request = c.requestOf(s.Details, facts.Memory.RequestBytes, facts.Memory.LimitBytes, chosen.OOMScoreAdj)

	e.Memory, e.Limitation = &facts.Memory, new(classify.Classify(facts))
	e.History = c.historyUntil(s.node, kill.Time, facts.Memory.UsageBytes)
	if cgroupfs.Within(kill.Domain, s.Cgroup) {
		domain = nil
	}
	e.Consumers = c.consumers(domain, s, e)
	return e
}

func (c *Collector) requestOf(details workload.Details, cgroupRequest, limit *uint64, score *int) event.Request {
	return workload.Request(details, workload.Evidence{CgroupRequest: cgroupRequest, Limit: limit, OOMScoreAdj: score, NodeBytes: c.nodeBytes})
}

// signalEvents makes one event for each workload that a volley of signals hit.
func (c *Collector) signalEvents(volley *source.Signalled) (events []*event.Event) {
	byWorkload := map[string]*event.Event{}
	for _, victim := range volley.Victims {
		cgroup := workload.Identify(victim.Cgroup).Cgroup
		e := byWorkload[cgroup]
		if e == nil {
			s := c.subjectOf(victim.Process, 0)
			e = &event.Event{
				Time: volley.Time, Kind: event.KindUserspaceKill, Source: event.SourceEBPF, Workload: &s.Workload,
				Sender: &volley.Sender, Signal: volley.Signal, History: c.historyUntil(s.node, volley.Time, nil),
			}
			if len(e.History) > 0 {
				e.Memory = new(configuredMemory(s.node))
				e.Memory.UsageBytes = &e.History[len(e.History)-1].UsageBytes
				e.Memory.Request = c.requestOf(s.Details, s.node.request, s.node.limit, victim.OOMScoreAdj)
			}
			byWorkload[cgroup], events = e, append(events, e)
		}
		e.Victims = append(e.Victims, victim)
	}
	return events
}
