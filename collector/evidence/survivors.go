package evidence

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// AddSurvivors gives an event the processes that are in its domain now, whatever the event's time.
func (b *Gatherer) AddSurvivors(e *event.Event) {
	e.Processes, e.ProcessGroups, e.ProcessCount = b.LargestProcesses(e.Domain.Cgroup, b.mayWait(scanWait))
}

// LargestProcesses reads a cgroup's processes from /proc, with their command lines masked, and
// counts them all. It waits at most limit. It alone may be called from outside the loop.
func (b *Gatherer) LargestProcesses(cgroup string, limit time.Duration) (processes []event.ProcessUsage, groups []event.ProcessGroup, count int) {
	if b.Processes == nil {
		return nil, nil, 0
	}
	reading := b.Processes.Await(cgroup, limit)
	if reading == nil || !Recent(reading.At) {
		return nil, nil, 0
	}
	for _, task := range reading.Tasks {
		task.Cmdline = b.Cmdlines.Text(task.Cmdline)
		processes = append(processes, task.ProcessUsage)
	}
	for _, group := range reading.Groups {
		groups = append(groups, group.ProcessGroup)
	}
	return processes, groups, reading.Count
}
