package pick

import "github.com/oomwhy/oomwhy/collector/event"

// KillAfter returns the first kill of a warning's workload that followed it, or nil.
func KillAfter(warning *event.Event, events []*event.Event) (first *event.Event) {
	if warning.Warning == nil || warning.Workload == nil {
		return nil
	}
	for _, e := range events {
		if e.IsKill() && e.Node == warning.Node && e.Workload != nil && e.Workload.Cgroup == warning.Workload.Cgroup &&
			e.Time.After(warning.Time) && (first == nil || e.Time.Before(first.Time)) {
			first = e
		}
	}
	return first
}
