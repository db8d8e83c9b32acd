package probe

import (
	"cmp"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// maxSignalled bounds the victims of one observation. More start another.
const maxSignalled = 1024

// clock reads the uptime that records are stamped with.
type clock func() time.Duration

// timeAt goes by the wall clock as it is now, so a kill from before the clock was corrected gets its true time.
func (c clock) timeAt(uptime time.Duration) time.Time { return time.Now().Add(uptime - c()) }

func (c clock) observationOf(record *bpf.Record) source.Observation {
	kill := source.Kill{
		Time: c.timeAt(record.Uptime), Source: event.SourceEBPF, Certainty: event.Observed,
		Cause: record.Cause, Omitted: record.Omitted, Visits: uint64(record.Visits),
	}
	for i := range record.Victims {
		kill.Victims = append(kill.Victims, c.victimOf(&record.Victims[i]))
	}
	// Under SysRq the current task is a kernel worker that allocated nothing.
	if record.Actor != nil && kill.Cause != mem.CauseSysRq {
		kill.Trigger = new(processOf(record.Actor))
	}
	if len(record.Victims) > 0 {
		addCgroups(&kill, &record.Victims[0], record.DomainID)
	}
	addEvidence(&kill, record)
	switch record.Kind {
	case bpf.Mark:
		return &source.Marked{TID: record.MarkedTID, Kill: kill}
	case bpf.Sigkill:
		return &source.Sigkilled{Kill: kill, Sender: c.victimOf(cmp.Or(record.Actor, &bpf.Task{})), Sigterm: record.Sigterm}
	case bpf.Exit:
		return &source.Exit{Kill: kill, Ending: record.Ending}
	case bpf.JVM:
		return &source.JVMStarted{PID: record.MarkedTID}
	}
	return &kill
}

func addCgroups(kill *source.Kill, chosen *bpf.Task, domainID uint64) {
	kill.CgroupID, kill.Memory = chosen.CgroupID, make(map[string]event.Memory, len(chosen.Levels))
	for _, level := range chosen.Levels {
		// The swap limits of the domain and of all above it apply.
		if m := level.Memory; kill.Cause == mem.CauseLimit && kill.Domain == "" && m != nil && m.SwapMax != nil {
			kill.SwapLimit = new(min(*m.SwapMax, *cmp.Or(kill.SwapLimit, m.SwapMax)))
		}
		if kill.Cause == mem.CauseLimit && level.ID == domainID {
			kill.Domain = level.Path
			if level.Memory != nil && level.Memory.NeverSwaps {
				kill.SwapLimit = new(uint64)
			}
		}
		if level.Memory != nil && (level.Path != source.AboveNode || level.ID == domainID) {
			kill.Memory[level.Path] = memoryOf(level.Memory)
		}
	}
	if path, cut := chosen.Cgroup(); cut && kill.Cause == mem.CauseLimit && kill.Domain == "" {
		// The limit is on a level past the cut, so the last level's figures are not the domain's.
		kill.Domain = path + "/…"
	}
}

func memoryOf(m *bpf.Memory) event.Memory {
	memory := event.Memory{
		UsageBytes: &m.Usage, PeakBytes: &m.Peak, LimitBytes: m.Max, HighBytes: m.High,
		WorkingSetBytes: m.Stats.WorkingSet(m.Usage),
		Split:           m.Stats.Split,
	}
	if request := cmp.Or(m.Low, m.Min, m.Soft); request != nil {
		memory.Request = event.Request{RequestBytes: request, RequestSource: event.RequestFromCgroup}
	}
	return memory
}

func processOf(task *bpf.Task) event.Process {
	process := event.Process{PID: task.PID, Comm: task.Comm}
	if task.CgroupID != 0 {
		process.Cgroup, process.CgroupCut = task.Cgroup()
	}
	return process
}

func (c clock) victimOf(task *bpf.Task) event.Victim {
	victim := event.Victim{
		Process: processOf(task), NSPID: task.NSPID,
		UID: &task.UID, RSSBytes: &task.RSSBytes, OOMScoreAdj: &task.OOMScoreAdj,
	}
	if task.Role != bpf.RoleUnknown {
		victim.Main = new(task.Role == bpf.RoleMain)
	}
	if d := task.Detail; d != nil {
		victim.Cmdline, victim.PPID, victim.ParentComm = d.Cmdline, d.PPID, d.ParentComm
		victim.StartTime, victim.Footprint = c.timeAt(d.Started).UTC(), d.Footprint
	}
	return victim
}

func (c clock) signalledOf(record *bpf.Record) *source.Signalled {
	signalled := &source.Signalled{
		Time: c.timeAt(record.Uptime), Signal: unix.SignalName(record.Signal),
		Victims: []event.Victim{c.victimOf(&record.Victims[0])},
	}
	if record.Actor != nil {
		signalled.Sender = processOf(record.Actor)
	}
	return signalled
}

func joins(signalled *source.Signalled, record *bpf.Record) bool {
	return len(signalled.Victims) < maxSignalled && (record.Actor == nil || record.Actor.PID == signalled.Sender.PID)
}
