package oomlog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// Kill returns all that the log says of a decision. The caller adds the time. A decision
// without a victim gets one that is empty, since every Kill has a victim.
func (d *Decision) Kill() *source.Kill {
	kill := &source.Kill{
		Source: event.SourceLog, Certainty: event.Inferred, Cause: d.Cause, Domain: d.Domain, Visits: d.Kills,
		Victims: slices.Clone(d.Processes()), Omitted: d.Omitted, Trigger: d.Trigger, AnonBytes: d.AnonBytes,
		Tasks: slices.Clone(d.Tasks), Groups: slices.Clone(d.Groups), TaskCount: d.TaskCount,
		Node: d.Node, Allocation: d.Allocation, SwapLimit: d.SwapLimit,
	}
	if len(kill.Victims) == 0 {
		kill.Victims = []event.Victim{{}}
	}
	kill.Victims[0].Cgroup = cmp.Or(d.Cgroup, d.Group)
	if d.Domain != "" && d.DomainMemory != (event.Memory{}) {
		kill.Memory = map[string]event.Memory{d.Domain: d.DomainMemory}
		maps.Copy(kill.Memory, d.below)
	}
	for i := range kill.Tasks {
		task := &kill.Tasks[i]
		if at := slices.IndexFunc(kill.Victims, func(v event.Victim) bool { return v.PID == task.PID }); at >= 0 {
			victim := &kill.Victims[at]
			task.Cgroup = cmp.Or(victim.Cgroup, task.Cgroup)
			task.Footprint, victim.Footprint = completed(task.Footprint, victim.Footprint), completed(victim.Footprint, task.Footprint)
		}
	}
	for i := range kill.Groups {
		kill.Groups[i].Cgroup = sharedCgroup(kill.Groups[i], kill.Tasks)
	}
	return kill
}

// sharedCgroup is the cgroup that every process of a group is known to be in, or "".
func sharedCgroup(group mem.Group, tasks []mem.Task) string {
	counts := map[string]int{}
	for _, task := range tasks {
		if task.Comm == group.Comm {
			counts[task.Cgroup]++
		}
		if counts[task.Cgroup] == group.Count {
			return task.Cgroup
		}
	}
	return ""
}
