package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// advice says what to change. Each rule speaks only when its evidence is in e.
func advice(e *event.Event) []string {
	switch {
	case e.Gap != nil:
		return present(gapAdvice(e.Gap.Cause))
	case e.Pressure != nil:
		return append(present(pressureAdvice(e.Pressure)), fillAdvice(e)...)
	case e.Limitation != nil && e.Limitation.Reason == event.ReasonForced:
		return []string{"Someone pressed SysRq-f or wrote f to /proc/sysrq-trigger. No limit was hit."}
	}
	specific := slices.Concat(fillAdvice(e), present(trendAdvice(e), scoreAdvice(e)))
	return slices.Concat(present(verdictAdvice(e, len(specific) > 0)), specific, present(workerAdvice(e)))
}

func verdictAdvice(e *event.Event, explained bool) string {
	if e.Limitation == nil {
		return ""
	}
	switch reason := e.Limitation.Reason; {
	case culprit(e) != nil:
		return "Limit the culprit: raising the victim's limit would not have helped."
	case reason == event.ReasonRequestExceeded:
		return "Raise its request to what it uses: memory above a request is only lent."
	case reason == event.ReasonParentExhausted:
		return "Raise the domain's limit, or lower the limits of those who share it."
	case reason == event.ReasonNodeExhausted:
		return "The node holds more than fits: move work off it, or limit the largest."
	case reason == event.ReasonNUMAExhausted:
		return "Widen cpuset.mems or the memory policy: only the allowed nodes ran out."
	case reason == event.ReasonLimitExceeded && !explained:
		return "Raise the limit, or make the workload use less."
	}
	return ""
}

func trendAdvice(e *event.Event) string {
	r := rampOf(e)
	if r == nil {
		return ""
	}
	if culprit(e) != nil { // The victim's growth is then beside the point.
		return ""
	}
	if shared(e) && r.flat() {
		return fmt.Sprintf("Its own usage was flat for the last %s: look for what else grew.", seconds(r.span()))
	}
	return cmp.Or(r.spike(), r.growth())
}

// fillAdvice names each kind of memory, other than the heap, that took a
// quarter of the workload or else of a shared domain.
func fillAdvice(e *event.Event) []string {
	m := memoryOf(e)
	total, _ := ownUsage(e)
	if m.SplitRead == event.AfterKill && !shared(e) {
		// The heap was gone by then, which would inflate every other share.
		total = max(total, capacity(e), *cmp.Or(m.LimitBytes, &total))
	}
	var own []string
	if culprit(e) == nil {
		own = fillers(m.Split, total, "its")
	}
	if len(own) > 0 || !shared(e) {
		return own
	}
	return fillers(domainMemoryOf(e).Split, capacity(e), "the domain's")
}

func fillers(s event.Split, total uint64, whose string) []string {
	rule := func(n *uint64, what, remedy string) string {
		if n == nil || total == 0 || *n == 0 || *n < total/4 {
			return ""
		}
		return fmt.Sprintf("%s held %s of %s %s. %s", what, event.FormatBytes(*n), whose, event.FormatBytes(max(total, *n)), remedy)
	}
	return present(
		rule(s.ShmemBytes, "tmpfs or shared memory", "Files in tmpfs outlive a restart of the process: delete them, or cap the mount."),
		rule(s.DirtyBytes, "Dirty cache", "It cannot be freed until it is written: sync more often, or write more slowly."),
		rule(s.KernelBytes, "Kernel memory", "Look for great numbers of files, threads, pipes or mappings."),
		rule(s.SocketBytes, "Socket buffers", "Look for many connections, or peers that read slowly."),
	)
}

func workerAdvice(e *event.Event) string {
	maybeMain := func(v event.Victim) bool { return v.Main == nil || *v.Main }
	if len(e.Victims) == 0 || e.VictimsOmitted > 0 || slices.ContainsFunc(e.Victims, maybeMain) {
		return ""
	}
	return "The main process was spared, so no restart may show for this kill."
}

func pressureAdvice(p *event.Pressure) string {
	switch {
	case p.State == event.Thrashing:
		return "The pages in use do not fit: raise the limit, or shrink the heap to leave room for files."
	case p.State == event.Throttled:
		return "The kernel slows it down instead of killing it: raise memory.high, or make it use less."
	case p.State == event.Stuck && p.KillerDisabled:
		return "Raise the limit, end a process, or write 0 to memory.oom_control."
	case p.State == event.Stuck:
		return "Raise the limit, end a process, or lift an oom_score_adj of -1000 so that the kernel can."
	}
	return ""
}

func gapAdvice(cause event.GapCause) string {
	switch cause {
	case event.GapDaemonDown:
		return "With --pin-dir, eBPF goes on recording while the daemon is down."
	case event.GapRingFull, event.GapUnattributed:
		return "The kernel log (dmesg) may name the victims."
	case event.GapSlowReader:
		return "They expired from the journal and cannot be read again. Read sooner, or raise --journal.max-size or --journal.max-age."
	case event.GapJournal:
		return "They were damaged or never stored. oomwhy status shows any trouble that the disk has now."
	}
	return ""
}
