package classify

import (
	"cmp"
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// message is one sentence. It names no other cgroup or process, so that it can
// be shown to the workload's owner.
func message(f Facts, verdict event.Limitation) string {
	name := cmp.Or(f.Name, "the workload")
	switch verdict.Reason {
	case event.ReasonForced:
		return fmt.Sprintf("Someone invoked the OOM killer by hand (SysRq-f) and it chose %s.", name)
	case event.ReasonLimitExceeded:
		return ownLimit(f, name)
	case event.ReasonUnknown:
		if f.Cause == mem.CauseUnknown {
			return fmt.Sprintf("The OOM killer chose %s, and the evidence does not show whose memory ran out.", name)
		}
		return fmt.Sprintf("%s and %s was killed, but too little could be read to say why.", shortage(f), name)
	}
	return fmt.Sprintf("%s and %s.", shortage(f), standing(f, name, verdict.Reason))
}

func ownLimit(f Facts, name string) string {
	limit := ofSize(f.DomainMemory.LimitBytes)
	switch {
	case f.Domain == f.Cgroup:
		return fmt.Sprintf("%s reached its own memory limit%s.", name, limit)
	case cgrouppath.Within(f.Domain, f.Cgroup):
		return fmt.Sprintf("%s reached a memory limit%s set on a cgroup inside it.", name, limit)
	}
	// The parent's limit was hit first, as in a pod of one container, whose limit is that container's.
	return fmt.Sprintf("%s reached its memory limit%s.", name, limit)
}

func shortage(f Facts) string {
	switch {
	case f.Cause == mem.CauseHost && f.InContainer:
		return "The host that the node runs on ran out of memory"
	case f.Cause == mem.CauseHost:
		return "The node ran out of memory"
	case f.Cause == mem.CauseNUMA:
		return "The NUMA nodes that a cpuset or memory policy allows ran out of memory"
	case f.Domain == "/" && f.InContainer:
		return "The node's container reached its memory limit" + ofSize(f.DomainMemory.LimitBytes)
	case f.Domain == source.AboveNode:
		return "A cgroup above the node's container reached its memory limit" + ofSize(f.DomainMemory.LimitBytes)
	case workload.IsPodsRoot(f.Domain) && f.DomainMemory.LimitBytes != nil:
		return "The node ran out of memory for pods (" + event.FormatBytes(*f.DomainMemory.LimitBytes) + ")"
	case workload.IsPodsRoot(f.Domain):
		return "The node ran out of memory for pods"
	case cgrouppath.Within(f.Cgroup, f.Domain):
		return "A parent cgroup reached its memory limit" + ofSize(f.DomainMemory.LimitBytes)
	}
	return "A cgroup reached its memory limit"
}

// standing says how the workload's usage stood to its request.
func standing(f Facts, name string, reason event.Reason) string {
	memory := f.weighed()
	if memory.UsageBytes == nil {
		return name + ", which has no known request, was killed"
	}
	if f.PodMemory != nil {
		name = "the pod of " + name
	}
	verb := "was using"
	if memory.UsageAtLeast {
		verb += " at least"
	}
	using := fmt.Sprintf("%s %s %s", name, verb, event.FormatBytes(*memory.UsageBytes))
	switch {
	case memory.RequestBytes != nil && (reason == event.ReasonRequestExceeded || memory.UsageAtLeast):
		return using + " against a request" + ofSize(memory.RequestBytes)
	case memory.RequestBytes != nil:
		return using + ", within its request" + ofSize(memory.RequestBytes)
	case memory.RequestMaxBytes != nil:
		return using + " against an estimated request of at most " + event.FormatBytes(*memory.RequestMaxBytes)
	}
	return using + ", with no known request"
}

func ofSize(size *uint64) string {
	if size == nil {
		return ""
	}
	return " of " + event.FormatBytes(*size)
}
