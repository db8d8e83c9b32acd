package episode

import (
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Message is one sentence on an edge. parent is the cgroup whose limit causes
// the trouble, or "" if that is the workload's own; limit is that limit.
func Message(p event.Pressure, name, parent string, limit *uint64) string {
	if p.Interrupted {
		return fmt.Sprintf("The daemon stopped while %s was %s, after %.0f s.", name, p.State, p.Seconds)
	}
	if p.Phase == event.PhaseEnd {
		return fmt.Sprintf("%s is no longer %s, after %.0f s.", name, p.State, p.Seconds)
	}
	bound := "memory limit"
	if p.State == event.Throttled {
		bound = "memory.high"
	}
	if limit != nil {
		bound += " of " + event.FormatBytes(*limit)
	}
	if parent == "" {
		bound = "its own " + bound
	} else {
		bound = "the " + bound + " on " + parent
	}
	switch {
	case p.State == event.Stuck && p.KillerDisabled:
		return fmt.Sprintf("%s is stuck at %s, because the OOM killer is disabled there.", name, bound)
	case p.State == event.Stuck:
		return fmt.Sprintf("%s is stuck at %s, with no process that may be killed.", name, bound)
	case p.State == event.Throttled:
		return fmt.Sprintf("%s is held at %s%s.", name, bound, share(", and stalls %.0f%% of the time", p.StallRatio))
	}
	return fmt.Sprintf("%s is thrashing under %s%s%s.", name, bound,
		share(": %.0f%% of reclaimed pages come back", p.RefaultRatio), share(", and it stalls %.0f%% of the time", p.StallRatio))
}

func share(format string, ratio *float64) string {
	if ratio == nil {
		return ""
	}
	return fmt.Sprintf(format, *ratio*100)
}
