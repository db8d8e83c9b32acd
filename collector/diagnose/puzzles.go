package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file is about kills on a node that was not simply full of something that the kernel counts.

const (
	// With idleShare of the node free, what held the rest is not why memory ran out.
	idleShare = 0.5
	// The kernel normally drops nearly all clean cache before it kills. cacheShare of the node is much.
	cacheShare = 0.1
)

// mostlyFree says whether the kernel killed with much of the node free.
func (v *evidence) mostlyFree() answer {
	if !v.onNode() || v.e.Kind != event.KindOOMKill || v.size == 0 {
		return no
	}
	return v.free().atLeast(exactly(v.size * idleShare))
}

// freeOutOfReach says that most of the node was free in zones that the allocation could not use.
func (v *evidence) freeOutOfReach() bool {
	return v.mostlyFree() == yes && v.e.Allocation != nil && known(v.account.MovableFreeBytes) >= v.free().least*0.8
}

func (f *finding) describeOutOfReach() string {
	return fmt.Sprintf("%s was free, but as Movable, HighMem or CMA memory, which the kernel cannot use for itself; its own objects took %s of the rest",
		f.share(f.free().least), formatBytes(known(f.memory.KernelBytes)))
}

const fixOutOfReach = "Leave the kernel more: bring added memory online as online_kernel and not online_movable, lower movablecore or cma, " +
	"or leave a 32-bit kernel. If its objects keep growing, watch slabtop."

// puzzle words a kill whose cause is unknown for a reason that can be named. Nobody is blamed for it. Both are "" for any other.
func (f *finding) puzzle() (message, fix string) {
	switch balloon := f.mayBeBalloon(); {
	case f.cause != event.CauseUnknown:
	case f.mostlyFree() == yes:
		return f.share(f.free().least) + " was free, so memory was not short",
			"Look at what kept that memory from this allocation: the zones' free and min figures in the kernel's report, vm.min_free_kbytes, " +
				"and any driver in its stack trace. More memory or a limit will not help."
	case f.uncounted:
		message = f.share(f.unexplained) + " is in none of the kernel's statistics"
		if suspect, named := drivers[mem.Driver(f.account.Suspect)]; named {
			return message + ", and the stack trace makes " + suspect.name + " the suspect", suspect.fixIfSo()
		}
		return message, fixUncounted
	case f.onNode() && balloon > 0 && balloon >= f.heap().least:
		message = fmt.Sprintf("Beside the %s that the kernel had, %s of the RAM was reserved, as a balloon's is", formatBytes(f.size), formatBytes(balloon))
		if list := f.processes.listed; len(list) > 0 && list[0].heap.least > 0 {
			message += fmt.Sprintf("; the largest process, %s, held %s", list[0].Comm, formatBytes(list[0].heap.least))
		}
		return message, drivers[mem.DriverBalloon].fixIfSo()
	}
	return "", ""
}

// keptCache is the clean cache at a kill that kswapd set off, if that was much. kswapd kills only to honour MGLRU's min_ttl_ms.
func (f *finding) keptCache() float64 {
	trigger := f.e.Trigger
	if trigger == nil || !f.onNode() || strings.TrimRight(trigger.Comm, "0123456789:") != "kswapd" || isWorkload(trigger.Cgroup) ||
		slices.ContainsFunc(f.processes.listed, func(p process) bool { return p.Comm == trigger.Comm }) {
		return 0
	}
	clean := less(float64(f.memory.Cache()), known(f.memory.DirtyBytes)+known(f.memory.WritebackBytes))
	if clean < f.size*cacheShare {
		return 0
	}
	return clean
}

const fixKeptCache = "Lower /sys/kernel/mm/lru_gen/min_ttl_ms, or write 0 to it: with it set, MGLRU kills sooner than drop cache that was used within that time."
