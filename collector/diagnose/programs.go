package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
)

const (
	// programShare is how much of the culprit's anonymous memory a program must hold for its settings to matter.
	programShare = 0.5
	// Stacks are the cause if at least manyThreads came with the growth, none with more than largestStack, and all would hold stackShare of the process.
	// Threads that bring more than that each are filling a heap, and are not themselves the trouble.
	manyThreads, largestStack, stackShare = 50, 1.25 * mebibyte, 1.0 / 3
)

// consult lets the program that held most of the culprit's anonymous memory refine the cause, and give the fix.
func (f *finding) consult() {
	ofProcesses := f.cause == event.CauseHeap || f.cause == event.CauseManyProcesses
	if !ofProcesses && (f.cause != event.CauseUnknown || !f.outweighsTheRest(event.CauseHeap)) {
		return
	}
	all := f.heap()
	if f.culprit != nil && !f.alone && f.culprit.heap.most > 0 {
		all = f.culprit.heap.cappedAt(all.most)
	}
	half := all.times(programShare)
	for _, lead := range f.suspects() {
		in, held := f.incidentOf(lead, all)
		holds := held.atLeast(half)
		if holds == no {
			continue
		}
		advice := f.adviceOn(lead, in)
		// The cause is of the whole domain, so a program that held only a part of that gives the fix alone.
		decides := holds
		if f.steady == nil {
			decides = held.atLeast(f.heap().times(programShare))
		}
		if !f.alone && lead.Cgroup != "/" && (len(f.e.Consumers) == 0 || f.culprit != nil && len(f.culprit.history) == 0 && f.othersHaveHistory()) {
			// Another workload may have been the one that grew, or that passed its request.
			decides = min(decides, maybe)
		}
		switch {
		case advice.Cause == "", advice.Cause == f.cause, decides == no:
		case decides == maybe, f.limitLowered() != no, f.fragmented() != no:
			f.cause = event.CauseUnknown
		default:
			f.cause = advice.Cause
			if f.culprit == nil && f.cause != event.CauseUnknown {
				f.culprit = innermost(f.holders, lead)
			}
		}
		if holds == yes {
			f.advice, f.lead = advice, in
			break
		}
	}
	if f.cause == event.CauseHeap && f.mayHideAProgram(half) {
		f.cause = event.CauseUnknown
	}
}

// mayHideAProgram says whether a process that is not listed, or that more evidence might have blamed, could change the cause.
func (f *finding) mayHideAProgram(half bounds) bool {
	ps := f.processes
	if f.lead.Count == 0 && ps.unlisted > 0 && (bounds{0, ps.unlistedSize}).atLeast(half) != no {
		return true
	}
	return f.culprit != nil && f.culprit.comm == "" && slices.ContainsFunc(ps.listed, func(p process) bool {
		return !f.culprit.has(p) && (p.Cgroup == "" || len(f.e.Consumers) == 0) && program.Of(p.ProcessUsage) != nil &&
			ps.named(p.Comm).atLeast(f.heap().times(programShare)) != no
	})
}

func (f *finding) othersHaveHistory() bool {
	return f.firstHolder(func(h *holder) bool { return len(h.history) > 0 }) != nil
}

func (f *finding) adviceOn(lead process, in program.Incident) program.Advice {
	switch known := program.Of(lead.ProcessUsage); {
	case lead.Comm == "":
		return program.Advice{Cause: event.CauseUnknown}
	case leaksThreads(in.Processes[0]):
		p := in.Processes[0]
		return program.Advice{
			Cause: event.CauseThreads, Why: fmt.Sprintf(", with %d threads and more coming", p.Threads),
			Fix: fmt.Sprintf("Find what starts threads and never ends them, and bound that pool: each took about %s. A dump of its threads shows where they wait.",
				formatBytes(float64(p.NewThreadBytes)/float64(p.NewThreads))),
		}
	case len(f.e.Processes) == 0 && len(f.e.Victims) > 0 && f.e.Victims[0].Threads > manyThreads:
		// Only the list of processes says whether its threads came with the growth.
		return program.Advice{Cause: event.CauseUnknown, Fix: "Watch whether its threads keep rising in number. If not, look at its heap."}
	case known != nil:
		advice := known.Advise(in)
		if advice.Fix != "" || f.cause != event.CauseManyProcesses {
			return advice
		}
	}
	if f.cause == event.CauseManyProcesses && in.Count > 1 {
		return program.AdviseOnMany(in)
	}
	return program.Advice{}
}

func leaksThreads(p program.Process) bool {
	if p.NewThreads < manyThreads {
		return false
	}
	each := float64(p.NewThreadBytes) / float64(p.NewThreads)
	return each <= largestStack && float64(p.NewThreadBytes) >= p.Most*stackShare
}

// incidentOf gathers the culprit's processes that have one name, and says how much of all its heap they held.
func (f *finding) incidentOf(lead process, all bounds) (in program.Incident, held bounds) {
	alike := func(comm, cgroup string) bool {
		return comm == lead.Comm && (f.culprit != nil || cgroup == lead.Cgroup)
	}
	for _, p := range f.suspects() {
		if alike(p.Comm, p.Cgroup) {
			in.Processes, held = append(in.Processes, program.Process{ProcessUsage: p.ProcessUsage, Least: p.heap.least, Most: p.heap.most}), held.plus(p.heap)
		} else {
			in.Beside = append(in.Beside, p.Comm)
		}
	}
	for _, g := range f.e.ProcessGroups {
		switch {
		case f.culprit != nil && !f.culprit.has(memberOf(g)):
		case alike(g.Comm, g.Cgroup):
			in.Count += g.Count
			if group := f.groupHeap(g); g.Count > len(in.Processes) {
				held = bounds{max(held.least, group.least), max(held.most, group.most)}
			}
		default:
			in.Beside = append(in.Beside, g.Comm)
		}
	}
	held = held.cappedAt(all.most)
	in.Count, in.Held = max(in.Count, len(in.Processes)), held.most
	in.Capacity = cmp.Or(f.size, f.used) + f.swap
	// What is neither theirs nor cache will be there again after any change to them.
	rest := less(f.heap().least, held.most) + f.kinds[event.CauseSharedMemory].least + f.kinds[event.CauseLockedMemory].least
	if !f.alone {
		rest = max(rest, less(f.total(), held.most+known(f.memory.FileBytes)))
	}
	in.Room = max(less(in.Capacity, rest), held.least)
	if f.alone {
		in.Limit = f.size
	}
	in.Foreseen, in.Growing = f.e.Kind == event.KindWarning, f.movement.trend == event.TrendSteadyGrowth
	if runtime := f.e.Program; runtime != nil && runtime.PID == in.Processes[0].PID {
		in.Runtime = runtime
	}
	return in, held
}

// describeProgram says how much the program's processes held, and what it makes of that.
func (f *finding) describeProgram() (string, float64) {
	in := f.lead
	if f.cause != event.CauseManyProcesses {
		return f.describeHeap()
	}
	return fmt.Sprintf("%d %s processes%s held %s", in.Count, in.Processes[0].Comm, f.place(), f.share(in.Held)), in.Held
}
