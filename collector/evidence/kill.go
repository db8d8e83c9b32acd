// Package evidence completes every kind of event. It joins what a source saw with what the registry
// knows: the workload's names, its last minute, its neighbours, the largest processes and the account.
//
// The event is then the whole of the evidence. Its verdict and its diagnosis are pure functions of it.
package evidence

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/collector/classify"
	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// An event waits at most nameWait for a runtime's files, and one pass of the loop passWait in all.
const (
	nameWait = 50 * time.Millisecond
	passWait = 250 * time.Millisecond
)

// Options configure a Gatherer.
type Options struct {
	// Processes is nil where /proc cannot be read.
	Processes host.Processes
	Cmdlines  cmdline.Mode
	// Container says that the node is one, so that it shares the host's memory with others.
	Container bool
}

// Gatherer is used by the collector's loop only.
type Gatherer struct {
	Options
	cgroups *registry.Registry
	node    nodeDetails
	// job is set for exec, whose registry is empty.
	job *Job
	// scanned holds when each workload's processes were last read ahead of a kill.
	scanned map[*registry.Cgroup]scan
	// scannedAvailable is the node's available memory when its processes were last read ahead.
	scannedAvailable uint64
	// waitUntil is when this pass of the loop must stop waiting.
	waitUntil time.Time
}

// NewGatherer returns a Gatherer over a registry.
func NewGatherer(cgroups *registry.Registry, options Options) *Gatherer {
	return &Gatherer{Options: options, cgroups: cgroups, scanned: map[*registry.Cgroup]scan{}}
}

// BeginPass renews the time that may be spent waiting for names and processes.
func (b *Gatherer) BeginPass() { b.waitUntil = time.Now().Add(passWait) }

func (b *Gatherer) mayWait(limit time.Duration) time.Duration {
	return max(0, min(limit, time.Until(b.waitUntil)))
}

// After recentTime the workloads have moved on, and reading them would describe another moment than the kill's.
const recentTime = 5 * time.Second

// Recent says whether files that are read now tell anything about a kill at that time.
func Recent(killed time.Time) bool { return time.Since(killed) < recentTime }

// subject is the workload that an event is about.
type subject struct {
	workload.Details
	// cgroup is nil if it came and went unseen.
	cgroup *registry.Cgroup
}

func (b *Gatherer) subjectOf(victim event.Process, cgroupID uint64) subject {
	if b.job != nil {
		return subject{Details: workload.Details{Workload: b.job.Workload}}
	}
	identity := workload.Identify(victim.Cgroup)
	s := subject{b.cgroups.AwaitNames(identity, b.mayWait(nameWait)), b.cgroups.Find(identity.Cgroup, cgroupID)}
	s.CgroupCut = victim.CgroupCut && s.Cgroup == victim.Cgroup
	return s
}

// OOMKill returns the event of an OOM kill, and the chosen victim's cgroup if the registry has it.
func (b *Gatherer) OOMKill(kill *source.Kill) (*event.Event, *registry.Cgroup) {
	b.placeHiddenLimit(kill)
	chosen := kill.Victims[0]
	s := b.subjectOf(chosen.Process, kill.CgroupID)
	e := &event.Event{
		Time: kill.Time, Kind: event.KindOOMKill, Source: kill.Source, Workload: &s.Workload,
		Victims: kill.Victims, VictimsOmitted: kill.Omitted, Trigger: kill.Trigger, Allocation: kill.Allocation,
	}
	facts := classify.Facts{Cause: kill.Cause, Certainty: kill.Certainty, Name: registry.NameOf(e.Workload), Cgroup: s.Cgroup, Domain: kill.Domain, InContainer: b.Container}

	var domain *registry.Cgroup
	var node *mem.Node
	switch {
	case kill.Domain == source.AboveNode:
		// The node has no path for that cgroup, so the event calls it the node, as it does the host.
		domain, facts.DomainMemory = b.cgroups.Find("/", 0), b.domainMemory(kill, nil)
		e.Domain = &event.Domain{Cgroup: "/", Memory: &facts.DomainMemory}
	case kill.Domain != "":
		domain = b.cgroups.Find(kill.Domain, kill.CgroupID)
		facts.DomainMemory = b.domainMemory(kill, domain)
		e.Domain = &event.Domain{Cgroup: kill.Domain, Memory: &facts.DomainMemory, LimitLowered: lowering(domain, kill)}
	case kill.Cause != mem.CauseLimit && kill.Cause != mem.CauseUnknown:
		domain, node = b.cgroups.Find("/", 0), b.nodeAt(kill)
		e.Domain = &event.Domain{Cgroup: "/", Memory: b.nodeMemory(node, kill.Time)}
	}

	switch s.Cgroup {
	case "/":
		// The root's figures are not those of its own processes.
	case kill.Domain:
		facts.Memory = facts.DomainMemory
	default:
		facts.Memory = b.workloadMemory(kill, s, domain)
	}
	facts.LimitUnknown = kill.Certainty != event.Observed && (s.cgroup == nil || !s.cgroup.Configured) && !mem.OrZero(b.job).LimitKnown
	facts.Memory.Request = b.cgroups.RequestOf(s.Details, facts.Memory.RequestBytes, facts.Memory.LimitBytes, chosen.OOMScoreAdj)
	facts.PodMemory = b.podMemory(kill, s, &facts.Memory)

	e.Memory, e.PodMemory, e.Limitation = &facts.Memory, facts.PodMemory, new(classify.Classify(facts))
	e.History = b.cgroups.History(s.cgroup, kill.Time, e.Memory)
	if b.job != nil {
		e.History = b.job.History
	}
	e.Earlier = b.cgroups.Earlier(s.cgroup, kill.Time)
	e.Consumers = b.consumers(e, domain)
	b.addProcesses(e, kill)
	b.addAccount(e, domain, node, kill)
	e.Diagnosis = diagnose.Diagnose(e)
	return e, cmp.Or(b.cgroups.Find(chosen.Cgroup, kill.CgroupID), s.cgroup)
}
