package notify

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

type addressSpace struct{ totalBytes, anonBytes uint64 }

// decision is one run of the OOM killer, as the kernel log tells it. The report
// that names cgroups is rate-limited; the line for each victim is not.
type decision struct {
	// seen is when its first victim was read, and killed when that line was logged.
	seen, killed time.Time
	stamp        time.Duration
	// cause is CauseLimit or CauseHost unless a report says more.
	cause source.Cause
	// cgroup and domain come from the report, and group from a group kill's line.
	cgroup, domain, group string
	isGroup               bool
	domainMemory          event.Memory
	trigger               *event.Process
	victims               []event.Victim
	omitted               int
	visits                uint64
	// space is the chosen victim's. Its cgroup was charged for that unless it moved there late.
	space addressSpace
	// marked is what the tracepoint read of the chosen victim's cgroups.
	marked map[string]event.Memory
	// later holds each line that was taken to go on a group kill, as the decision it would otherwise be.
	later []*decision
	// reported marks the rest of a group kill whose start was already taken.
	reported  bool
	lastStamp time.Duration
	inspected bool
}

// disown takes up to that many lines off the end of a group kill, and returns them as decisions.
func (d *decision) disown(lines uint64) []*decision {
	cut := len(d.later) - int(min(lines, uint64(len(d.later))))
	others := slices.Clone(d.later[cut:])
	d.later = d.later[:cut]
	for _, other := range slices.Backward(others) {
		d.visits--
		switch last := len(d.victims) - 1; {
		case d.omitted > 0:
			d.omitted--
		case (last > 0 || (last == 0 && d.reported)) && d.victims[last].PID == other.victims[0].PID:
			d.victims = d.victims[:last]
		}
	}
	return others
}

// processes returns each victim once. A group kill visits the chosen one twice,
// and if its main thread has exited by then, that line has another thread's id.
func (d *decision) processes() []event.Victim {
	if repeatSeen := d.visits > uint64(len(d.victims)+d.omitted); repeatSeen {
		return d.victims
	}
	others := d.victims[1:]
	// A mark has put the process's id in its place.
	again := slices.IndexFunc(others, func(v event.Victim) bool { return v.PID == d.victims[0].PID })
	for _, line := range d.later {
		// A sibling can be as large, but with more memory it would have been the one chosen.
		if again < 0 && line.space.totalBytes == d.space.totalBytes && line.space.anonBytes >= d.space.anonBytes {
			again = slices.IndexFunc(others, func(v event.Victim) bool { return v.PID == line.victims[0].PID && v.Cgroup == "" })
		}
	}
	if again < 0 {
		return d.victims
	}
	return slices.Concat(d.victims[:again+1], others[again+1:])
}
