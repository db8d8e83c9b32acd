package saved

import (
	"github.com/oomwhy/oomwhy/collector/classify"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/evidence"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// logStream is the stream_id of every event that is made from a kernel log.
const logStream = "log"

// eventOf runs a decision through the stages that a live kill goes through.
func eventOf(d *oomlog.Decision, dated message) *event.Event {
	kill := d.Kill()
	kill.Time = dated.time
	if kill.Time.IsZero() {
		kill.Time = parseTime(dated.date)
	}
	if mayHaveFilledItsPod(kill) {
		kill.AnonBytes = 0
	}
	e := evidence.Unwatched(kill)
	e.Schema, e.StreamID = event.Schema, logStream

	stamp := event.LogStamp{Text: dated.date}
	if dated.hasUptime {
		stamp.UptimeSeconds = new(dated.uptime.Seconds())
	}
	if stamp != (event.LogStamp{}) {
		e.LogStamp = &stamp
	}
	if e.Workload.Cgroup == "" {
		e.Workload = nil
	}
	if e.Memory != nil && *e.Memory == (event.Memory{}) {
		e.Memory = nil
	}
	if len(d.Victims) == 0 {
		e.Victims, e.Limitation.Message = nil, whatRanOut(d)+whyNoVictim(d)
	}
	if d.Panic != oomlog.NoPanic {
		e.Kind = event.KindOOMPanic
	}
	return e
}

// mayHaveFilledItsPod says that a pod's limit ran out, and that the victim's own memory is too little to stand for its
// container's. Most pods have one container, which would be told that it shared the limit if it has several processes.
func mayHaveFilledItsPod(kill *source.Kill) bool {
	cgroup, usage := kill.Victims[0].Cgroup, kill.Memory[kill.Domain].UsageBytes
	_, measured := kill.Memory[cgroup]
	domain := workload.Identify(kill.Domain)
	return domain.Group && domain.PodUID != "" && !measured && usage != nil && !classify.HoldsNearlyAll(kill.AnonBytes, *usage)
}

func whatRanOut(d *oomlog.Decision) string {
	switch d.Cause {
	case mem.CauseHost:
		return "The node ran out of memory"
	case mem.CauseNUMA:
		return "The allowed NUMA nodes ran out of memory"
	case mem.CauseLimit:
		return "A cgroup reached its memory limit"
	case mem.CauseSysRq:
		return "Someone ran the OOM killer with SysRq"
	}
	return "Memory ran out"
}

func whyNoVictim(d *oomlog.Decision) string {
	switch d.Panic {
	case oomlog.PanicOnOOM:
		return ", and the kernel panicked instead of killing a process, because vm.panic_on_oom is set."
	case oomlog.PanicNoVictim:
		return ", and the kernel panicked because no process could be killed."
	}
	return "; the log ends before it names a victim."
}
