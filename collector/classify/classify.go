// Package classify turns the facts of a kill into a verdict. It is pure: no
// clock, no I/O and no logging.
package classify

import (
	"cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// nearlyAllPercent leaves room for a pause container and for the page cache
// that a pod's earlier containers left behind.
const nearlyAllPercent = 85

// Facts is what is known of a kill.
type Facts struct {
	Cause     mem.Cause
	Certainty event.Certainty
	// Name is what the message calls the workload, and Cgroup is where it is.
	Name, Cgroup string
	// Memory is the workload's at the kill, with its request.
	Memory event.Memory
	// PodMemory, if set, is the whole pod's usage and request, which are weighed in place of the workload's.
	PodMemory *event.Memory
	// LimitUnknown tells a limit that could not be read from one that is not set.
	LimitUnknown bool
	// Domain is the cgroup whose limit was hit, empty if unknown.
	Domain       string
	DomainMemory event.Memory
	// InContainer says that the node is a container. Domain can then be "/" or source.AboveNode.
	InContainer bool
}

// weighed is the memory whose usage is weighed against its request.
func (f Facts) weighed() *event.Memory { return cmp.Or(f.PodMemory, &f.Memory) }

// Classify gives the first verdict that fits.
func Classify(f Facts) event.Limitation {
	verdict := event.Limitation{Certainty: f.Certainty}
	verdict.Reason, verdict.Scope = decide(f)
	switch verdict.Reason {
	case event.ReasonLimitExceeded:
		verdict.MesosReason = event.MesosLimitExceeded
	case event.ReasonRequestExceeded:
		verdict.MesosReason = event.MesosRequestExceeded
	}
	if weighsRequest(verdict.Scope) && f.weighed().RequestBytes == nil && f.weighed().RequestMaxBytes != nil {
		verdict.Certainty = event.Inferred
	}
	verdict.Message = message(f, verdict)
	return verdict
}

func decide(f Facts) (event.Reason, event.Scope) {
	switch f.Cause {
	case mem.CauseSysRq:
		return event.ReasonForced, event.ScopeManual
	case mem.CauseHost:
		return byRequest(f, event.ReasonNodeExhausted, event.ScopeNode)
	case mem.CauseNUMA:
		return byRequest(f, event.ReasonNUMAExhausted, event.ScopeNUMA)
	case mem.CauseLimit:
		return byLimit(f)
	}
	return undecided()
}

// byLimit never compares usage with the limit: a charge that fails leaves usage just under it. Nor does it use
// the lifetime peak, which page cache raises to the limit, and which may date from a spike long ago.
func byLimit(f Facts) (event.Reason, event.Scope) {
	if f.InContainer && (f.Domain == "/" || f.Domain == source.AboveNode) {
		return byRequest(f, event.ReasonNodeExhausted, event.ScopeNode)
	}
	if cgrouppath.Within(f.Domain, f.Cgroup) {
		return event.ReasonLimitExceeded, event.ScopeOwn
	}
	if !cgrouppath.Within(f.Cgroup, f.Domain) {
		return undecided()
	}
	// The kubelet gives pods all of the node but its reservations, so that limit is hit before the host runs out.
	if workload.IsPodsRoot(f.Domain) {
		return byRequest(f, event.ReasonNodeExhausted, event.ScopeNode)
	}
	own, parent := f.Memory.LimitBytes, f.DomainMemory.LimitBytes
	higher := (own == nil && !f.LimitUnknown) || (own != nil && parent != nil && *own > *parent)
	measured := f.Memory.UsageBytes != nil && f.DomainMemory.UsageBytes != nil
	switch {
	case higher, measured && !HoldsNearlyAll(*f.Memory.UsageBytes, *f.DomainMemory.UsageBytes):
		return byRequest(f, event.ReasonParentExhausted, event.ScopeParent)
	case measured && own != nil && parent != nil:
		return event.ReasonLimitExceeded, event.ScopeOwn
	}
	return undecided()
}

// HoldsNearlyAll says whether a workload's usage is nearly all of an ancestor's.
func HoldsNearlyAll(usage, ancestorUsage uint64) bool {
	return usage >= ancestorUsage/100*nearlyAllPercent
}

func byRequest(f Facts, otherwise event.Reason, scope event.Scope) (event.Reason, event.Scope) {
	memory := f.weighed()
	request := cmp.Or(memory.RequestBytes, memory.RequestMaxBytes)
	switch {
	case request == nil:
		return otherwise, scope
	case memory.UsageBytes == nil:
		return undecided()
	case *memory.UsageBytes > *request:
		return event.ReasonRequestExceeded, scope
	}
	return otherwise, scope
}

func undecided() (event.Reason, event.Scope) { return event.ReasonUnknown, event.ScopeUnknown }

func weighsRequest(scope event.Scope) bool {
	return scope == event.ScopeParent || scope == event.ScopeNode || scope == event.ScopeNUMA
}
