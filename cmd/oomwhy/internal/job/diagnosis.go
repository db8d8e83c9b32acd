package job

import (
	"path"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/optional"
)

// diagnose names the victim and says what held the memory, for a report that has its verdict.
func (w *monitor) diagnose(report *Report) {
	e := w.eventOf(report)
	if d := w.log.find(func(d *oomlog.Decision) bool { return w.isOurs(d, report.Cgroup) }); d != nil {
		if d.Cause == source.CauseSysRq {
			e.Limitation = &event.Limitation{Reason: event.ReasonForced}
		}
		w.addKernelReport(e, d.Kill())
	}
	// The command lines serve the diagnosis only: they may hold secrets, and stay out of the report.
	report.Victims = slices.Clone(e.Victims)
	for i, v := range e.Victims {
		e.Victims[i].Cmdline = w.processes.cmdlineOf(v.Process)
	}
	for i, p := range e.Processes {
		e.Processes[i].Cmdline = w.processes.cmdlineOf(p.Process)
	}
	report.Diagnosis = diagnose.Diagnose(e)
}

// eventOf is the kill as exec's own readings show it.
func (w *monitor) eventOf(report *Report) *event.Event {
	memory, last := report.Memory, w.usage.latest
	memory.Split = w.usage.split
	last.Time, last.UsageBytes = w.evidence.last.at, max(last.UsageBytes, optional.OrZero(memory.UsageBytes))
	e := &event.Event{
		Kind: event.KindOOMKill, Time: last.Time, Workload: &event.Workload{Job: report.Job, Cgroup: report.Cgroup},
		Limitation: report.Limitation, Memory: &memory, Victims: w.victims, History: append(slices.Clone(w.usage.history), last),
	}
	if report.Domain != nil {
		e.Domain = new(*report.Domain)
	}
	if report.Limitation.Scope == event.ScopeOwn {
		e.Processes, e.ProcessGroups, e.ProcessCount = slices.Clone(w.processes.list), w.processes.groups(), len(w.processes.list)
	}
	return e
}

// isOurs says whether a decision killed a process of the job, and not for a limit inside
// the job. A cgroup namespace may hide the start of the job's path, so its name is compared.
func (w *monitor) isOurs(d *oomlog.Decision, cgroup string) bool {
	name := "/" + path.Base(cgroup) + "/"
	switch {
	case len(d.Victims) == 0, strings.Contains(d.Domain, name):
		return false
	case d.Cgroup != "":
		return strings.Contains(d.Cgroup+"/", name)
	}
	// The report that names cgroups is rate-limited.
	return w.processes.has(d.Victims[0].PID)
}

// addKernelReport replaces the readings from before the kill with the kernel's figures at it.
func (w *monitor) addKernelReport(e *event.Event, kill *source.Kill) {
	job := e.Workload.Cgroup
	e.Victims, e.Trigger, e.Allocation = kill.Victims, kill.Trigger, kill.Allocation
	for i := range e.Victims {
		e.Victims[i].Cgroup = job
	}
	if memory, found := kill.Memory[kill.Domain]; found && e.Domain != nil {
		e.Domain.Memory = &memory
		if e.Domain.Cgroup == job {
			w.usage.notePeak(optional.OrZero(memory.UsageBytes), memory.Split)
		}
	} else if node := kill.Node; node != nil && e.Domain != nil {
		used := node.SizeBytes - min(node.SizeBytes, node.FreeBytes)
		e.Domain.Memory = &event.Memory{LimitBytes: &node.SizeBytes, UsageBytes: &used, Split: node.Split}
	}
	w.usage.peak = greatest(w.usage.peak, new(min(kill.AnonBytes, optional.OrZero(e.Memory.PeakBytes))))
	if len(kill.Tasks) == 0 {
		return
	}
	e.Processes, e.ProcessGroups, e.ProcessCount = nil, nil, kill.TaskCount
	for _, task := range kill.Tasks {
		// The log gives a cgroup only to the victim.
		if task.Cgroup != "" || w.processes.has(task.PID) {
			task.Cgroup = job
		}
		e.Processes = append(e.Processes, task.ProcessUsage)
	}
	for _, group := range kill.Groups {
		if group.Cgroup != "" {
			group.Cgroup = job
		}
		e.ProcessGroups = append(e.ProcessGroups, group.ProcessGroup)
	}
}
