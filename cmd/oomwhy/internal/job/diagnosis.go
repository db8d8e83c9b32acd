package job

import (
	"path"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/classify"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/evidence"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// explain gives the report of a job that was killed its verdict, its victims and its diagnosis.
func (w *monitor) explain(kill *source.Kill, report *Report, limitKnown bool) {
	// The job's processes are all of the domain's only if nothing else held much of it.
	if kill.Domain == report.Cgroup || kill.Domain != "" && classify.HoldsNearlyAll(mem.OrZero(report.Memory.UsageBytes), mem.OrZero(report.Domain.Memory.LimitBytes)) {
		kill.Groups, kill.TaskCount = w.processes.groups(), len(w.processes.list)
		for _, p := range w.processes.list {
			kill.Tasks = append(kill.Tasks, mem.Task{ProcessUsage: p})
		}
	}
	logged := w.log.find(func(d *oomlog.Decision) bool { return w.isOurs(d, report.Cgroup) })
	if logged != nil {
		w.addKernelReport(kill, logged.Kill(), report)
	}
	report.Victims = slices.Clone(kill.Victims)
	// The command lines serve the diagnosis only, and stay out of the report.
	for i, v := range kill.Victims {
		kill.Victims[i].Cmdline = w.processes.cmdlineOf(v.Process)
	}
	for i, task := range kill.Tasks {
		kill.Tasks[i].Cmdline = w.processes.cmdlineOf(task.Process)
	}
	if len(kill.Victims) == 0 {
		kill.Victims = []event.Victim{{Process: event.Process{Cgroup: report.Cgroup}}}
	}
	last := w.usage.latest
	last.Time, last.UsageBytes = kill.Time, max(last.UsageBytes, mem.OrZero(report.Memory.UsageBytes))
	e := evidence.OfJob(kill, &evidence.Job{
		Workload: event.Workload{Job: report.Job, Cgroup: report.Cgroup}, LimitKnown: limitKnown, History: append(slices.Clone(w.usage.history), last),
	})
	report.Limitation = e.Limitation
	if logged == nil || logged.Cause != mem.CauseSysRq {
		report.Diagnosis = e.Diagnosis
	}
}

// killOf is the kill as exec's own readings show it.
func (w *monitor) killOf(report *Report) *source.Kill {
	memory := report.Memory
	memory.Split = w.usage.split
	return &source.Kill{Time: w.readings.last.at, Certainty: event.Inferred, Victims: w.victims, Memory: map[string]event.Memory{report.Cgroup: memory}}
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
func (w *monitor) addKernelReport(kill, logged *source.Kill, report *Report) {
	job := report.Cgroup
	kill.Victims, kill.Trigger, kill.Allocation, kill.Node = logged.Victims, logged.Trigger, logged.Allocation, logged.Node
	for i := range kill.Victims {
		kill.Victims[i].Cgroup = job
	}
	if memory, found := logged.Memory[logged.Domain]; found && kill.Domain != "" {
		own := kill.Memory[kill.Domain]
		own.Split = memory.Split
		kill.Memory[kill.Domain] = own
		if kill.Domain == job {
			w.usage.notePeak(mem.OrZero(memory.UsageBytes), memory.Split)
		}
	}
	w.usage.peak = greatest(w.usage.peak, new(min(logged.AnonBytes, mem.OrZero(report.Memory.PeakBytes))))
	if len(logged.Tasks) == 0 {
		return
	}
	kill.Tasks, kill.Groups, kill.TaskCount = logged.Tasks, logged.Groups, logged.TaskCount
	for i, task := range kill.Tasks {
		// The log gives a cgroup only to the victim.
		if task.Cgroup != "" || w.processes.has(task.PID) {
			kill.Tasks[i].Cgroup = job
		}
	}
	for i, group := range kill.Groups {
		if group.Cgroup != "" {
			kill.Groups[i].Cgroup = job
		}
	}
}
