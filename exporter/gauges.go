package exporter

import (
	"iter"
	"math"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// writeGauges writes the live workloads, adding up those that share labels. It
// cleans their labels in place.
func writeGauges(t *textWriter, gauges []event.Gauges) {
	// The entries are large, and sorting them by value would take a quarter of a scrape.
	all := make([]*event.Gauges, len(gauges))
	for i := range gauges {
		cleanLabels(&gauges[i].Labels)
		all[i] = &gauges[i]
	}
	slices.SortFunc(all, func(a, b *event.Gauges) int { return compareLabels(&a.Labels, &b.Labels) })

	t.begin(gauge("oomwhy_pressure_state", "1 while the workload is in a pressure episode of this state."))
	writeStates(t, all)
	t.begin(gauge("oomwhy_memory_usage_bytes", "Memory charged to the workload, page cache included."))
	writeSums(t, all, anyKnown, func(g *event.Gauges) event.Reading { return g.Usage })
	t.begin(gauge("oomwhy_memory_working_set_bytes", "The workload's usage less its inactive file pages."))
	writeSums(t, all, anyKnown, func(g *event.Gauges) event.Reading { return g.WorkingSet })
	t.begin(gauge("oomwhy_memory_swap_bytes", "The workload's memory in swap, which is outside its usage; absent where there is no swap."))
	writeSums(t, all, anyKnown, func(g *event.Gauges) event.Reading { return g.Swap })
	t.begin(gauge("oomwhy_memory_limit_bytes", "The workload's memory limit; absent if it has none."))
	writeSums(t, all, allKnown, func(g *event.Gauges) event.Reading { return g.Limit })
	t.begin(gauge("oomwhy_memory_request_bytes", "The workload's memory request; absent if unknown."))
	writeSums(t, all, allKnown, func(g *event.Gauges) event.Reading { return g.Request })
	t.begin(gauge("oomwhy_memory_seconds_to_limit", "How long until the workload reaches the limit that binds it; absent unless it is near that limit and growing."))
	writeTimesLeft(t, all)
}

// groups yields each run of sorted entries that share their labels.
func groups(all []*event.Gauges) iter.Seq[[]*event.Gauges] {
	return func(yield func([]*event.Gauges) bool) {
		for start, end := 0, 0; start < len(all); start = end {
			end++
			for end < len(all) && all[end].Labels == all[start].Labels {
				end++
			}
			if !yield(all[start:end]) {
				return
			}
		}
	}
}

func anyKnown(known, _ int) bool { return known > 0 }

// allKnown is the rule for bounds: a group with one unlimited member has no limit.
func allKnown(known, members int) bool { return known == members }

func writeSums(t *textWriter, all []*event.Gauges, enough func(known, members int) bool, read func(*event.Gauges) event.Reading) {
	for group := range groups(all) {
		sum, known := uint64(0), 0
		for i := range group {
			if reading := read(group[i]); reading.Known {
				sum += min(reading.Bytes, math.MaxUint64-sum) // limits can be near 2^63
				known++
			}
		}
		if enough(known, len(group)) {
			t.workload(&group[0].Labels).value(sum)
		}
	}
}

// writeTimesLeft gives a group the time of its member that has the least.
func writeTimesLeft(t *textWriter, all []*event.Gauges) {
	for group := range groups(all) {
		var least *event.Gauges
		for i := range group {
			if g := group[i]; g.Growing && (least == nil || g.TimeLeft < least.TimeLeft) {
				least = g
			}
		}
		if least != nil {
			t.workload(&least.Labels).value(uint64(least.TimeLeft.Seconds()))
		}
	}
}

func writeStates(t *textWriter, all []*event.Gauges) {
	states := event.PressureStates()
	for group := range groups(all) {
		for _, state := range states {
			if slices.ContainsFunc(group, func(g *event.Gauges) bool { return g.State == state }) {
				t.workload(&group[0].Labels, label{"state", string(state)}).value(1)
			}
		}
	}
}
