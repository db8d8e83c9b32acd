package collector

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

// Snapshot returns the counters and gauges of a scrape. It reads no file.
func (v *view) Snapshot(timesLeft map[*registry.Cgroup]time.Duration) *event.Snapshot {
	live := v.Cgroups.Live()
	snapshot := &event.Snapshot{Totals: v.Ledger.Totals(), Series: v.Ledger.Series(), Gauges: make([]event.Gauges, 0, len(live))}
	for _, c := range live {
		left, growing := timesLeft[c]
		if !c.Listed() && !growing {
			continue
		}
		details := v.Cgroups.Describe(c)
		gauges := event.Gauges{
			Labels: details.Labels(), State: c.Episode, Limit: readingOf(c.Limit),
			Request:    readingOf(v.Cgroups.RequestOf(details, c.Request, c.Limit, nil).RequestBytes),
			Usage:      event.Reading{Bytes: c.Usage, Known: c.HasUsage},
			WorkingSet: event.Reading{Bytes: c.WorkingSet(), Known: c.HasUsage && c.HasStat},
			Swap:       event.Reading{Bytes: c.Swap, Known: c.Swap > 0},
			Growing:    growing, TimeLeft: left,
		}
		if !c.Listed() {
			// A group's sizes would repeat its members'.
			gauges = event.Gauges{Labels: gauges.Labels, Growing: true, TimeLeft: left}
		}
		if v.Tally.Overflows(c) {
			gauges.Labels = event.OverflowLabels()
		}
		snapshot.Gauges = append(snapshot.Gauges, gauges)
	}
	return snapshot
}

func readingOf(size *uint64) event.Reading {
	if size == nil {
		return event.Reading{}
	}
	return event.Reading{Bytes: *size, Known: true}
}
