package oomlog

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// Panic says why the kernel panicked for lack of memory.
type Panic int

// The panics.
const (
	NoPanic Panic = iota
	// PanicOnOOM means that vm.panic_on_oom told it to.
	PanicOnOOM
	// PanicNoVictim means that no process could be killed.
	PanicNoVictim
)

// Decision is one run of the OOM killer, as the log tells it. The report that
// names cgroups is rate-limited, and the line for each victim is not, so all but
// the victims and the cause may be missing. A caller may fill in what it knows.
type Decision struct {
	// Stamp is that of the chosen victim's line.
	Stamp time.Duration
	// Cause is CauseLimit or CauseHost unless the log says more, or has lost the line that says which.
	Cause mem.Cause
	// Cgroup is the chosen victim's, and Domain is the cgroup whose limit ran out.
	Cgroup, Domain string
	DomainMemory   event.Memory
	Trigger        *event.Process
	// IsGroup says that memory.oom.group applied, and Group is the cgroup that was killed whole.
	IsGroup bool
	Group   string
	// Victims has the chosen one first. Omitted counts those that did not fit.
	Victims []event.Victim
	Omitted int
	// Kills counts its "Killed process" lines, each of which raises the kernel's oom_kill counters by one.
	Kills uint64
	// AnonBytes is the chosen victim's. Its cgroup was charged for that unless it moved there late.
	AnonBytes uint64
	// Continues marks the rest of a group kill whose start was given to Parser.Finish. It may have no victims.
	Continues bool
	// CutShort says that an excerpt lacks the line of the kill.
	CutShort bool
	// Panic is set if the kernel panicked where it would have killed.
	Panic Panic
	// Unreported says that the victim's line is all there is, and VictimCut that the end of that line is missing.
	Unreported, VictimCut bool
	// Merged says that a later line showed it to be part of an earlier decision's group kill.
	Merged bool
	// DomainStart is the start of the Domain's path, where the rest is cut off.
	DomainStart string
	// AssumedPageSize says that nothing showed the size of the pages in which the tasks are counted.
	AssumedPageSize bool
	// Gapped says that rows of the table of tasks are missing or damaged.
	Gapped bool

	// These are as in source.Kill, but without cgroups, which the log does not give.
	Tasks      []mem.Task
	Groups     []mem.Group
	TaskCount  int
	Node       *mem.Node
	Allocation *event.Allocation
	SwapLimit  *uint64

	// TaskBytes adds up all tasks as Groups does some, and TaskSwapBytes is their swap.
	TaskBytes, TaskSwapBytes *uint64

	// below is the memory of cgroups under the Domain, by path.
	below        map[string]event.Memory
	virtualBytes uint64
	// later holds each line that was taken for a further victim of a group kill, as the decision that it would otherwise be.
	later     []*Decision
	lastStamp time.Duration
	// unannounced marks a group kill that is known only by its chosen victim's second line.
	unannounced bool
}

// MovePaths replaces each cgroup's path, for a caller whose tree is not the host's. A path that becomes "" is unknown.
func (d *Decision) MovePaths(move func(hostPath string) string) {
	d.Cgroup, d.Domain, d.Group = move(d.Cgroup), move(d.Domain), move(d.Group)
	below := map[string]event.Memory{}
	for hostPath, memory := range d.below {
		if moved := move(hostPath); moved != "" && moved != d.Domain {
			below[moved] = memory
		}
	}
	d.below = below
}

// addLine counts the victim of a decision of one line as one of this decision's.
func (d *Decision) addLine(line *Decision) {
	victim := line.Victims[0]
	d.Kills++
	d.lastStamp = line.Stamp
	switch {
	case slices.ContainsFunc(d.Victims, func(v event.Victim) bool { return v.PID == victim.PID }):
	case len(d.Victims) < maxVictims:
		d.Victims = append(d.Victims, victim)
	default:
		d.Omitted++
	}
}

// cutLines takes up to that many lines off the end of a group kill, and returns them as decisions.
func (d *Decision) cutLines(lines uint64) []*Decision {
	cut := len(d.later) - int(min(lines, uint64(len(d.later))))
	others := slices.Clone(d.later[cut:])
	d.later = d.later[:cut]
	for _, other := range slices.Backward(others) {
		d.Kills--
		switch last := len(d.Victims) - 1; {
		case d.Omitted > 0:
			d.Omitted--
		case (last > 0 || (last == 0 && d.Continues)) && d.Victims[last].PID == other.Victims[0].PID:
			d.Victims = d.Victims[:last]
		}
	}
	return others
}

// Processes returns each victim once. A group kill logs the chosen one twice,
// and if its main thread has exited by then, the second line has another thread's id.
func (d *Decision) Processes() []event.Victim {
	repeatSeen := d.Kills > uint64(len(d.Victims)+d.Omitted)
	if repeatSeen || len(d.Victims) == 0 {
		return d.Victims
	}
	others := d.Victims[1:]
	// The caller may have replaced the thread's id with the process's.
	again := slices.IndexFunc(others, func(v event.Victim) bool { return v.PID == d.Victims[0].PID })
	for _, line := range d.later {
		// A sibling can be as large, but with more memory it would have been the one chosen.
		if again < 0 && line.virtualBytes == d.virtualBytes && line.AnonBytes >= d.AnonBytes {
			again = slices.IndexFunc(others, func(v event.Victim) bool { return v.PID == line.Victims[0].PID && v.Cgroup == "" })
		}
	}
	if again < 0 {
		return d.Victims
	}
	return slices.Concat(d.Victims[:again+1], others[again+1:])
}
