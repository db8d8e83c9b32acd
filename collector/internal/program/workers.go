package program

import (
	"fmt"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// This file has what is common to programs that run many like processes.

const (
	// fewestInPool is a master and two workers.
	fewestInPool = 3
	// A worker has a trouble of its own if it is outlier times the mean of the rest, and none has peerShare of its size.
	outlier, peerShare = 2.5, 0.8
	// It must also hold 1/outlierPart of the pool's memory, or the number of workers still matters more.
	outlierPart = 3
)

// fittingCount is how many processes like the largest fit beside some others of that size. It is 0 unless one
// of about that size had come to rest: what a process holds while it grows says nothing of what it needs.
// A server's worker does not sleep while it starts, so for it one reading is enough.
func fittingCount(in Incident, others int) int {
	largest := in.Processes[0].Most
	if largest <= 0 || !slices.ContainsFunc(in.Processes, func(p Process) bool { return p.Most >= largest*0.9 && (p.Resting || p.Asleep && Forks(p.ProcessUsage)) }) {
		return 0
	}
	return max(int(min(in.Room*fittingShare/largest, float64(in.Count-1)))-others, 0)
}

// adviseOnPool is for a master and its workers. setting is their number, and recycle what replaces an old worker.
func adviseOnPool(in Incident, setting, recycle, note string) Advice {
	switch ps := in.Processes; {
	case in.Count < fewestInPool || len(ps) < 2:
		return Advice{}
	case ps[0].Most >= in.Held/outlierPart && ps[1].Most < ps[0].Most*peerShare && ps[0].Most > (in.Held-ps[0].Most)/float64(in.Count-1)*outlier:
		return Advice{Fix: fmt.Sprintf("One worker was far larger than most: find the request that it served, or set %s if workers grow with age. "+
			"Lower %s only if the others were still starting.", recycle, setting)}
	}
	a := Advice{Cause: event.CauseManyProcesses, Fix: fmt.Sprintf("Lower %s. Its workers were not seen at rest, so their size gives no count: measure one under load.", setting)}
	if count := fittingCount(in, 1); count > 0 {
		a.Fix = fmt.Sprintf("Set %s to %d%s, or give it more memory: a worker at rest held %s.", setting, count, note, formatBytes(in.Processes[0].Most))
		a.Changes = []event.Change{{Setting: setting, Value: fmt.Sprint(count)}}
	}
	return a
}

// AdviseOnMany is for many processes of a program that is not known.
func AdviseOnMany(in Incident) Advice {
	if slices.ContainsFunc(in.Beside, isBuildTool) {
		return build{}.Advise(in)
	}
	count := fittingCount(in, 0)
	if count == 0 {
		return Advice{Fix: "Run fewer at once, or give them more memory. They were not seen at rest, so their size gives no count: measure one that runs alone."}
	}
	return Advice{
		Fix:     fmt.Sprintf("Run at most %d at once, or give them more memory: one at rest held %s.", count, formatBytes(in.Processes[0].Most)),
		Changes: []event.Change{{Setting: "concurrency", Value: fmt.Sprint(count)}},
	}
}
