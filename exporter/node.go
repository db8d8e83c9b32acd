package exporter

import (
	"maps"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// writeNode writes the metrics that belong to no workload. Every reason and
// cause is there at 0, so that increase() sees the first one.
func writeNode(t *textWriter, snapshot *event.Snapshot) {
	totals := snapshot.Totals
	t.begin(counter("oomwhy_node_oom_events_total", "OOM decisions that killed something on this node, by verdict."))
	for _, reason := range event.Reasons() {
		t.node(label{"reason", string(reason)}).value(totals.OOMEvents[reason])
	}
	t.begin(counter("oomwhy_node_oom_causes_total", "OOM kills on this node, by what held the memory."))
	for _, cause := range event.Causes() {
		t.node(label{"cause", string(cause)}).value(totals.OOMCauses[cause])
	}
	t.begin(counter("oomwhy_node_userspace_kills_total", "Kills by a userspace memory killer on this node."))
	t.node().value(totals.UserspaceKills)
	t.begin(counter("oomwhy_node_evictions_total", "Pods that the kubelet evicted from this node for memory."))
	t.node().value(totals.Evictions)
	t.begin(counter("oomwhy_node_oom_errors_total", "Times that a program on this node ran out of memory with no kill, by the limit."))
	for _, limit := range event.Limits() {
		t.node(label{"limit", string(limit)}).value(totals.OOMErrors[limit])
	}
	t.begin(gauge("oomwhy_node_pressure_state", "1 while the whole node is in a pressure episode of this state, and otherwise 0."))
	var thrashing uint64
	if snapshot.NodeState == event.Thrashing {
		thrashing = 1
	}
	t.node(label{"state", string(event.Thrashing)}).value(thrashing)

	t.begin(counter("oomwhy_lost_events_total", "Events that were lost, by cause."))
	for _, cause := range event.GapCauses() {
		t.node(label{"cause", string(cause)}).value(totals.Lost[cause])
	}
	t.begin(counter("oomwhy_unattributed_kills_total", "Kills that the kernel counted and no event explains."))
	t.node().value(totals.Lost[event.GapUnattributed])

	t.begin(counter("oomwhy_dropped_total", "Things discarded at a bound without losing an event, by place."))
	for _, place := range slices.Sorted(maps.Keys(snapshot.Drops)) {
		t.node(label{"place", place}).value(snapshot.Drops[place])
	}
	t.begin(gauge("oomwhy_output_backlog_events", "Events in the journal that this output has yet to deliver."))
	for _, output := range slices.Sorted(maps.Keys(snapshot.Backlogs)) {
		t.node(label{"output", output}).value(snapshot.Backlogs[output])
	}
	t.begin(gauge("oomwhy_output_blocked", "1 while this output's receiver answers that the setup is wrong, such as the token or the URL, and otherwise 0."))
	for _, output := range slices.Sorted(maps.Keys(snapshot.Blocked)) {
		var blocked uint64
		if snapshot.Blocked[output] {
			blocked = 1
		}
		t.node(label{"output", output}).value(blocked)
	}
	writeSources(t, snapshot.Sources)
}

func writeSources(t *textWriter, sources []event.SourceStatus) {
	t.begin(gauge("oomwhy_source_up", "1 if the signal is being watched through this source, 0 if the daemon is blind to it."))
	for _, source := range sources {
		var up uint64
		if source.Up {
			up = 1
		}
		t.node(label{"signal", string(source.Signal)}, label{"source", string(source.Source)}).value(up)
	}
}
