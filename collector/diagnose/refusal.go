package diagnose

import (
	"fmt"
	"math"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file diagnoses a process that died of memory which the kernel refused it.

const (
	// A request of tellingShare of what the process had shows what it needs. After a smaller one, more would have followed.
	tellingShare = 0.25
	// Elasticsearch and others ask for this many mappings.
	usualMapCount   = 262144
	defaultHugePage = 2 * mebibyte
)

func (s *shortage) ofRefusal() *event.Diagnosis {
	switch node := float64(s.NodeBytes + s.NodeSwapBytes); {
	case s.Limit == event.LimitMapCount:
		return s.ofMapCount()
	case s.Limit == event.LimitTmpfs:
		return s.ofTmpfs()
	case s.Limit == event.LimitHugePages:
		return s.ofHugePages()
	case node > 0 && s.requested > node && (!s.Reserving || s.LimitBytes == nil):
		return &event.Diagnosis{
			Cause: event.CauseHeap, Trend: event.TrendSpike,
			Message: fmt.Sprintf("%s asked for %s at once, and the whole node has %s.", s.who, formatBytes(s.requested), formatBytes(node)),
			Fix:     "Find that allocation in the trace that it printed. Its size is probably wrong, or the data must be handled in pieces: no limit can be raised that far.",
		}
	case s.grewFor > 0 && !s.isLarge():
		return &event.Diagnosis{
			Cause: event.CauseHeap, Bytes: new(toBytes(s.held())),
			Message: fmt.Sprintf("%s grew steadily for %s, to %s, until it was refused more.", s.who, event.FormatSpan(s.grewFor), formatBytes(s.held())),
			Fix:     fmt.Sprintf("Either %s leaks, or it may only need more. Run it once with twice the memory: a need levels off, and a leak fills that too.", s.who),
		}
	case s.Limit == event.LimitOvercommit:
		return s.ofOvercommit()
	}
	return s.ofAddressSpace()
}

func (s *shortage) isLarge() bool {
	if s.Limit == event.LimitOvercommit {
		return s.requested >= s.held()*tellingShare
	}
	return s.requested >= s.used*tellingShare
}

// withLimit adds a larger memory limit to a fix, where what was refused would not fit under the one there is.
func (s *shortage) withLimit(d *event.Diagnosis, more float64) *event.Diagnosis {
	memory := mem.OrZero(s.e.Memory)
	if need := max(known(memory.AnonBytes), s.held()) + known(memory.ShmemBytes) + more; memory.LimitBytes != nil && need > known(memory.LimitBytes) {
		size := program.RoundUp(need * headroom)
		d.Fix += fmt.Sprintf(" Raise its memory limit to %s too, or it will be OOM-killed instead.", formatBytes(size))
		d.Changes = append(d.Changes, sizeChange(event.SettingLimit, size)...)
	}
	return d
}

func (s *shortage) ofAddressSpace() *event.Diagnosis {
	setting, flag := "LimitAS", "-v"
	if s.Setting == event.SettingData {
		setting, flag = "LimitDATA", "-d"
	}
	d := &event.Diagnosis{Cause: event.CauseHeap, Message: fmt.Sprintf("%s had %s mapped and asked for %s more, which its %s of %s does not allow.",
		s.who, formatBytes(s.used), formatBytes(s.requested), s.Setting, formatBytes(s.limit))}
	switch size := program.RoundUp((s.used + s.requested) * headroom); {
	case s.Reserving || s.held() < s.used/4 && !s.isLarge():
		d.Fix = fmt.Sprintf("That limit counts address space, of which it used only %[3]s. Lift it (%[1]s=infinity, ulimit %[2]s unlimited), and go by a memory limit instead.",
			setting, flag, formatBytes(s.held()))
		d.Changes = []event.Change{{Setting: setting, Value: "infinity"}}
	case s.isLarge():
		value := fmt.Sprintf("%.0fM", size/mebibyte)
		d.Fix = fmt.Sprintf("If it needs that much, set %s=%s (ulimit %s %.0f).", setting, value, flag, size/1024)
		d.Changes = []event.Change{{Setting: setting, Value: value}}
		return s.withLimit(d, s.requested)
	default:
		d.Fix = fmt.Sprintf("Make %s use less, or raise %s (ulimit %s) if it needs more than %s.", s.who, setting, flag, formatBytes(s.limit))
	}
	return d
}

func (s *shortage) ofOvercommit() *event.Diagnosis {
	d := &event.Diagnosis{Cause: event.CauseOvercommitted, Message: fmt.Sprintf("Under %s the node promises at most %s, of which about %s was taken when %s asked for %s.",
		s.Setting, formatBytes(s.limit), formatBytes(s.used), s.who, formatBytes(s.requested))}
	// The kernel keeps back 3% for root and 3% for other processes.
	ratio := math.Ceil(((s.used+s.requested)*1.1-float64(s.NodeSwapBytes))/float64(max(s.NodeBytes, 1))*20) * 5
	switch {
	case ratio > 100:
		d.Fix = "Add swap or RAM, or make the request smaller. With vm.overcommit_memory=0 it would be granted, at the risk of an OOM kill if it is all used."
	case ratio/100*float64(s.NodeBytes)+float64(s.NodeSwapBytes) <= s.limit:
		d.Fix = "Others must have given memory back since. Watch Committed_AS in /proc/meminfo, and raise vm.overcommit_ratio or add swap."
	default:
		d.Fix = fmt.Sprintf("The node has the memory: set vm.overcommit_ratio=%.0f with sysctl.", ratio)
		d.Changes = []event.Change{{Setting: "vm.overcommit_ratio", Value: fmt.Sprintf("%.0f", ratio)}}
		return s.withLimit(d, s.requested)
	}
	return d
}

func (s *shortage) ofMapCount() *event.Diagnosis {
	d := &event.Diagnosis{Cause: event.CauseHeap, Message: fmt.Sprintf("%s had all of the %d mappings that a process may.", s.who, s.LimitCount)}
	// A thread has a stack, and a guard below it.
	switch threads := uint64(max(s.Process.Threads, 0)); {
	case 2*threads > s.LimitCount/2:
		d.Cause, d.Fix = event.CauseThreads, fmt.Sprintf("Find what starts threads and never ends them: the stacks of its %d took most of those mappings.", threads)
	case s.LimitCount >= 4*usualMapCount:
		d.Fix = "That is already far more than programs need. Look in /proc/PID/maps for what it maps and never unmaps."
	default:
		value := fmt.Sprint(max(4*s.LimitCount, usualMapCount))
		d.Fix = fmt.Sprintf("Set vm.max_map_count=%s with sysctl. If it fills those too, look in /proc/PID/maps for what it never unmaps.", value)
		d.Changes = []event.Change{{Setting: "vm.max_map_count", Value: value}}
	}
	return d
}

func (s *shortage) ofTmpfs() *event.Diagnosis {
	d := &event.Diagnosis{Cause: event.CauseSharedMemory, Bytes: s.LimitBytes, Message: fmt.Sprintf("%s wrote to a mapped file of %s, in a tmpfs whose %s were all taken.",
		s.who, formatBytes(s.requested), formatBytes(s.limit))}
	how := "mount -o remount,size=, or sizeLimit on a pod's emptyDir"
	if s.Mount == "shm" {
		how = "mount -o remount,size=, Docker's --shm-size, or for a pod an emptyDir with medium: Memory at /dev/shm"
	}
	if s.requested < s.limit {
		d.Fix = fmt.Sprintf("Delete what is not needed in that tmpfs, or enlarge it (%s).", how)
		return d
	}
	size := program.RoundUp(s.requested + s.limit)
	d.Fix = fmt.Sprintf("Enlarge that tmpfs to %s (%s).", formatBytes(size), how)
	d.Changes = []event.Change{{Setting: "size", Value: fmt.Sprintf("%.0fm", size/mebibyte)}}
	return s.withLimit(d, s.requested-s.limit)
}

func (s *shortage) ofHugePages() *event.Diagnosis {
	d := &event.Diagnosis{Cause: event.CauseHugePages}
	if s.LimitBytes == nil || s.HugePageBytes == 0 {
		d.Message = s.who + " was refused huge pages, though the node's pool had enough."
		d.Fix = "Raise its own limit of huge pages (hugetlb.*.max, or hugepages-* in a pod), or let it use the NUMA node that has them."
		return d
	}
	d.Message = fmt.Sprintf("%s mapped %s of huge pages, and the node's pool has %s, with %s taken.", s.who, formatBytes(s.requested), formatBytes(s.limit), formatBytes(s.used))
	pages := fmt.Sprintf("%.0f", math.Ceil((s.used+s.requested)/float64(s.HugePageBytes)))
	switch {
	case s.used+s.requested > float64(s.NodeBytes)*mostOfNode:
		d.Fix = "Make it ask for fewer: the node has no room for a pool that large."
	case s.HugePageBytes == defaultHugePage:
		d.Fix, d.Changes = fmt.Sprintf("Set vm.nr_hugepages=%s with sysctl.", pages), []event.Change{{Setting: "vm.nr_hugepages", Value: pages}}
	default:
		d.Fix = fmt.Sprintf("Write %s to /sys/kernel/mm/hugepages/hugepages-%dkB/nr_hugepages.", pages, s.HugePageBytes>>10)
	}
	return d
}
