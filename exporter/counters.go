package exporter

import (
	"maps"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// mergeSeries cleans and sorts in place, and adds up the series whose labels
// have become equal: Prometheus takes a repeated series as an error.
func mergeSeries(all []event.Series) []event.Series {
	for i := range all {
		cleanLabels(&all[i].Labels)
	}
	slices.SortFunc(all, func(a, b event.Series) int { return compareLabels(&a.Labels, &b.Labels) })
	merged := all[:0]
	for _, series := range all {
		if last := len(merged) - 1; last >= 0 && merged[last].Labels == series.Labels {
			addSeries(&merged[last], &series)
		} else {
			merged = append(merged, series)
		}
	}
	return merged
}

func addSeries(sum, other *event.Series) {
	sum.Victims += other.Victims
	sum.UserspaceKills += other.UserspaceKills
	sum.Evictions += other.Evictions
	sum.OOMErrors = addMaps(sum.OOMErrors, other.OOMErrors, func(a, b uint64) uint64 { return a + b })
	sum.Pressure = addMaps(sum.Pressure, other.Pressure, event.Levels.Plus)
	sum.OOMEvents = addMaps(sum.OOMEvents, other.OOMEvents, func(a, b event.Tally) event.Tally {
		if b.Last.After(a.Last) {
			a.Last = b.Last
		}
		a.Count += b.Count
		return a
	})
}

// addMaps makes a new map, so the daemon may share its maps between snapshots.
func addMaps[K comparable, V any](a, b map[K]V, add func(V, V) V) map[K]V {
	sum := make(map[K]V, len(a)+len(b))
	maps.Copy(sum, a)
	for key, value := range b {
		sum[key] = add(sum[key], value)
	}
	return sum
}

// writeCounters writes the workloads' counters. A kill counter appears with its
// first kill: most workloads never have one, and zeros would multiply the series.
func writeCounters(t *textWriter, all []event.Series) {
	t.begin(counter("oomwhy_oom_events_total", "OOM decisions that killed a process of the workload, by verdict."))
	eachTally(all, func(labels *event.Labels, reason label, tally event.Tally) {
		t.workload(labels, reason).value(tally.Count)
	})
	t.begin(gauge("oomwhy_last_oom_timestamp_seconds", "Unix time of the workload's latest OOM kill with this verdict."))
	eachTally(all, func(labels *event.Labels, reason label, tally event.Tally) {
		if !tally.Last.IsZero() {
			t.workload(labels, reason).seconds(tally.Last)
		}
	})
	t.begin(counter("oomwhy_oom_victims_total", "Processes of the workload that the OOM killer killed."))
	writeNonZero(t, all, func(s *event.Series) uint64 { return s.Victims })
	t.begin(counter("oomwhy_userspace_kills_total", "Kills of the workload by a userspace memory killer."))
	writeNonZero(t, all, func(s *event.Series) uint64 { return s.UserspaceKills })
	t.begin(counter("oomwhy_evictions_total", "Evictions of the pod by the kubelet for memory."))
	writeNonZero(t, all, func(s *event.Series) uint64 { return s.Evictions })
	t.begin(counter("oomwhy_oom_errors_total", "Times that a program of the workload ran out of memory with no kill, by the limit."))
	for i := range all {
		if counts := all[i].OOMErrors; len(counts) > 0 {
			for _, limit := range slices.Sorted(maps.Keys(counts)) {
				t.workload(&all[i].Labels, label{"limit", string(limit)}).value(counts[limit])
			}
		}
	}
	t.begin(counter("oomwhy_pressure_events_total", "Windows of reclaim caused by the workload's own limit, each counted at one level."))
	for i := range all {
		writePressure(t, &all[i])
	}
}

func eachTally(all []event.Series, visit func(*event.Labels, label, event.Tally)) {
	reasons := event.Reasons()
	for i := range all {
		if len(all[i].OOMEvents) == 0 {
			continue
		}
		for _, reason := range reasons {
			if tally, ok := all[i].OOMEvents[reason]; ok {
				visit(&all[i].Labels, label{"reason", string(reason)}, tally)
			}
		}
	}
}

func writeNonZero(t *textWriter, all []event.Series, count func(*event.Series) uint64) {
	for i := range all {
		if n := count(&all[i]); n > 0 {
			t.workload(&all[i].Labels).value(n)
		}
	}
}

// writePressure turns levels that include those above them into exclusive
// ones, so that sum() is right.
func writePressure(t *textWriter, series *event.Series) {
	for _, from := range [...]event.PressureSource{event.FromVMPressure, event.FromEventfd, event.FromPSI} {
		levels, ok := series.Pressure[from]
		if !ok {
			continue
		}
		// Counters read one after another can be out of order for a moment.
		medium := max(levels.Medium, levels.Critical)
		low := max(levels.Low, medium)
		source := label{"source", string(from)}
		t.workload(&series.Labels, label{"level", "low"}, source).value(low - medium)
		t.workload(&series.Labels, label{"level", "medium"}, source).value(medium - levels.Critical)
		t.workload(&series.Labels, label{"level", "critical"}, source).value(levels.Critical)
	}
}
