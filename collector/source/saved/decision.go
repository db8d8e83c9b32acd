package saved

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/classify"
	"github.com/oomwhy/oomwhy/collector/diagnose"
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
	if len(d.Victims) > 0 && d.Cgroup == "" && filledItsPodAlone(d) {
		d.Cgroup, d.Domain, d.Victims[0].CgroupCut = d.DomainStart, d.DomainStart, true
	}
	kill := d.Kill()
	kill.AnonBytes = mem.OrZero(mem.Sum(kill.Victims[0].AnonBytes, kill.Victims[0].ShmemBytes))
	if usage := d.DomainMemory.UsageBytes; usage != nil {
		// Shared memory may be charged to whoever touched it first.
		kill.AnonBytes = min(kill.AnonBytes, *usage)
	}
	if mayHaveFilledItsPod(kill) || d.VictimCut && d.Cause == mem.CauseLimit {
		kill.AnonBytes = 0
	}
	markLeastUsage(kill)
	kill.Time = dated.moment()
	e := evidence.Unwatched(kill)
	dated.stamp(e)
	if e.Workload.Cgroup == "" {
		e.Workload = nil
	}
	if e.Memory != nil && *e.Memory == (event.Memory{}) {
		e.Memory = nil
	}
	switch {
	case len(d.Victims) == 0:
		e.Victims, e.Limitation.Message = nil, whatRanOut(d)+whyNoVictim(d)
	case e.Workload == nil && d.Cause != mem.CauseSysRq:
		e.Memory = nil
		e.Limitation.Message = whatRanOut(d) + ", and the log does not name the cgroup of the process that was killed."
	}
	switch {
	case e.Domain == nil && d.DomainMemory != (event.Memory{}):
		e.Domain = &event.Domain{Memory: &d.DomainMemory}
	case d.Node != nil && d.Node.Split.AnonBytes == nil:
		// The totals alone do not say what was free.
		e.Domain.Memory.UsageBytes, e.Domain.Memory.SplitRead = nil, ""
	}
	if account := mem.OrZero(e.Domain).Account; account != nil {
		account.ProcessBytes, account.ProcessSwapBytes = d.TaskBytes, d.TaskSwapBytes
	}
	e.Diagnosis = diagnose.Diagnose(e)
	if d.Panic != oomlog.NoPanic {
		e.Kind = event.KindOOMPanic
	}
	return e
}

// markLeastUsage says that the victim's own memory stands for its workload's, unless the report has a figure for that.
func markLeastUsage(kill *source.Kill) {
	cgroup := workload.Identify(kill.Victims[0].Cgroup).Cgroup
	if _, measured := kill.Memory[cgroup]; measured || kill.AnonBytes == 0 || cgroup == kill.Domain {
		return
	}
	if kill.Memory == nil {
		kill.Memory = map[string]event.Memory{}
	}
	kill.Memory[cgroup] = event.Memory{UsageBytes: &kill.AnonBytes, UsageAtLeast: true}
}

func (m message) moment() time.Time {
	if m.time.IsZero() {
		return parseTime(m.date)
	}
	return m.time
}

// stamp marks an event as one from a log, and says how the log dated it.
func (m message) stamp(e *event.Event) {
	e.Schema, e.StreamID = event.Schema, logStream
	stamp := event.LogStamp{Text: m.date}
	if m.hasUptime {
		stamp.UptimeSeconds = new(m.uptime.Seconds())
	}
	if stamp != (event.LogStamp{}) {
		e.LogStamp = &stamp
	}
}

var inPod = pattern(`kubepods.*[-/]pod[0-9a-f]`)

// filledItsPodAlone is for a report whose paths are cut within a pod. The limit was the container's or the pod's,
// and a pod's counts as that of a container which held nearly all of it.
func filledItsPodAlone(d *oomlog.Decision) bool {
	memory := d.DomainMemory
	if memory.UsageBytes == nil || !inPod().MatchString(d.DomainStart) {
		return false
	}
	return classify.HoldsNearlyAll(mem.OrZero(d.Victims[0].AnonBytes), *memory.UsageBytes)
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
		if limit := d.DomainMemory.LimitBytes; limit != nil {
			return "A cgroup reached its memory limit of " + event.FormatBytes(*limit)
		}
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
