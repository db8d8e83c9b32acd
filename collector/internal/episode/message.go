package episode

import (
	"fmt"
	"strings"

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

// NodeMessage is Message for an episode of the whole node. A second sentence names those who have a part in it.
func NodeMessage(p event.Pressure) string {
	switch {
	case p.Interrupted:
		return Message(p, "the node", "", nil)
	case p.Phase == event.PhaseEnd:
		return Message(p, "The node", "", nil)
	}
	text := fmt.Sprintf("The node is thrashing%s%s.",
		share(": %.0f%% of reclaimed pages come back", p.RefaultRatio), share(", and tasks stall %.0f%% of the time", p.StallRatio))
	var parts []string
	if h := p.Holder; h != nil {
		parts = append(parts, fmt.Sprintf("%s holds %s", h.Workload.DisplayName(), event.FormatBytes(h.Bytes)))
	}
	if g := p.Grower; g != nil && p.Holder != nil && g.Workload.Cgroup == p.Holder.Workload.Cgroup {
		parts[0] += " and grew by " + event.FormatBytes(g.Bytes)
	} else if g != nil {
		parts = append(parts, fmt.Sprintf("%s grew by %s", g.Workload.DisplayName(), event.FormatBytes(g.Bytes)))
	}
	if s := p.Stalled; s != nil {
		parts = append(parts, s.Workload.DisplayName()+" waits the most")
	}
	if len(parts) == 0 {
		return text
	}
	return text + " " + strings.Join(parts, "; ") + "."
}
