package diagnose

import (
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// The kernel lets a dying task pass the limit by a little, up to overshoot. wellAbove is more than that explains.
	overshoot, wellAbove = 1.02, 1.1
	// freeShare is how much of the node must be free for a failed allocation to be a
	// matter of size or zone. The kernel's own reserves are less.
	freeShare = 0.15
)

// limitLowered says whether the limit was set below what the domain already held.
func (v *evidence) limitLowered() answer {
	limit := known(v.memory.LimitBytes)
	if v.onNode() || limit == 0 || v.state() == event.Throttled {
		return no
	}
	// Socket buffers are charged even beyond the limit.
	held := less(v.used, known(v.memory.SocketBytes))
	above := func(n, factor float64) bool { return n > max(limit*factor, limit+mebibyte) }
	if change := mem.OrZero(v.e.Domain).LimitLowered; change != nil {
		return certain(known(change.NeedBytes) > limit || above(held, overshoot))
	}
	// With no record of the change, the sign is that whoever wrote the limit was outside the cgroup.
	outside := v.triggerOutside()
	switch {
	case outside == yes && above(held, wellAbove):
		return yes
	case outside == no:
		return no
	case above(max(held, v.processes.largestAnon(), v.recentNeed()), overshoot):
		return maybe
	case outside == yes && v.e.Trigger.Cgroup != "":
		return maybe
	}
	return no
}

func (v *evidence) triggerOutside() answer {
	trigger := v.e.Trigger
	switch {
	case trigger == nil || v.domain == "":
		return maybe
	case trigger.Cgroup != "" && !trigger.CgroupCut:
		return certain(!cgrouppath.Within(trigger.Cgroup, v.domain))
	case slices.ContainsFunc(v.processes.listed, func(p process) bool { return p.PID == trigger.PID || p.Comm == trigger.Comm }):
		return no
	case v.processes.unlisted == 0:
		return yes
	}
	return maybe
}

// recentNeed is the most RAM that the workload's history shows it to have needed, if it lies in the domain.
func (v *evidence) recentNeed() (most float64) {
	if !cgrouppath.Within(v.workload.Cgroup, v.domain) {
		return 0
	}
	for _, sample := range v.e.History {
		most = max(most, less(float64(sample.UsageBytes), float64(sample.CacheBytes)+known(v.memory.SocketBytes)))
	}
	return most
}

// fragmented says whether memory was free, but not in the size or zone that was asked for.
func (v *evidence) fragmented() answer {
	if !v.onNode() || v.e.Kind != event.KindOOMKill {
		return no
	}
	if v.freeOutOfReach() {
		return yes
	}
	particular := maybe
	if a := v.e.Allocation; a != nil {
		particular = certain(a.Order > 0 || a.Zone != "")
	}
	return min(particular, v.free().atLeast(exactly(v.size*freeShare)))
}

func (v *evidence) free() bounds {
	if v.current && (v.account.FreeBytes != nil || v.memory.UsageBytes != nil) {
		return exactly(less(v.size, v.used))
	}
	return bounds{0, v.unexplained}
}
