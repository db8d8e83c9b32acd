package event

import "time"

// Snapshot is everything that one scrape reports. Its reader owns it.
type Snapshot struct {
	Sources []SourceStatus
	Totals  Totals
	// Series holds the counters, one entry for each set of labels.
	Series []Series
	// Gauges has an entry for each live workload. Entries that share their
	// labels are added up by the exporter.
	Gauges []Gauges
	// Drops counts, by place, what was discarded without losing an event.
	Drops map[string]uint64
	// NodeState is set while the whole node is in an episode.
	NodeState PressureState
	// Backlogs counts, for each output that is on, the events that it has yet to deliver.
	Backlogs map[string]uint64
	// Blocked says, for each output that is on, whether its receiver answers that the setup is wrong.
	Blocked map[string]bool
}

// Totals are the node's counters. They survive a restart.
type Totals struct {
	OOMEvents      map[Reason]uint64   `json:"oom_events,omitempty"`
	UserspaceKills uint64              `json:"userspace_kills,omitempty"`
	Evictions      uint64              `json:"evictions,omitempty"`
	Lost           map[GapCause]uint64 `json:"lost,omitempty"`
	// OOMCauses counts the OOM kills that have a diagnosis.
	OOMCauses map[Cause]uint64 `json:"oom_causes,omitempty"`
	OOMErrors map[Limit]uint64 `json:"oom_errors,omitempty"`
}

// Series is the counters of the workloads that share one set of labels.
type Series struct {
	Labels         Labels                    `json:"labels"`
	OOMEvents      map[Reason]Tally          `json:"oom_events,omitempty"`
	Victims        uint64                    `json:"victims,omitempty"`
	UserspaceKills uint64                    `json:"userspace_kills,omitempty"`
	Evictions      uint64                    `json:"evictions,omitempty"`
	Pressure       map[PressureSource]Levels `json:"pressure,omitempty"`
	OOMErrors      map[Limit]uint64          `json:"oom_errors,omitempty"`
}

// Tally is how often something happened, and when it last did.
type Tally struct {
	Count uint64    `json:"count"`
	Last  time.Time `json:"last"`
}

// Gauges is the present state of one live workload. It holds no pointers to
// numbers, because a scrape makes one for each of thousands of workloads.
type Gauges struct {
	Labels                            Labels
	Usage, WorkingSet, Limit, Request Reading
	// Swap is outside the usage.
	Swap  Reading
	State PressureState
	// Growing says that it is near a limit and heading for it. TimeLeft is how long that will take.
	Growing  bool
	TimeLeft time.Duration
}

// Reading is a size that may be unknown.
type Reading struct {
	Bytes uint64
	Known bool
}

// OverflowLabels is the series that takes what does not fit under the cap.
func OverflowLabels() Labels { return Labels{Workload: "(overflow)"} }
