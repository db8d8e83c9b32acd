// Package report sums up a period: what happened to each workload, which ones
// leak, and what their requests and limits should be.
package report

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
)

// Report is what `report --json` prints. What is unknown is left out.
type Report struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Nodes are those that the events name.
	Nodes []string `json:"nodes,omitempty"`
	// UnansweredNodes are those that the kubectl plugin asked in vain.
	UnansweredNodes []string `json:"unanswered_nodes,omitempty"`
	Counts
	// Gaps counts the places in the period where events are missing.
	Gaps int `json:"gaps,omitempty"`
	// These are what the wasteful workloads that still run could give up, over all their replicas.
	FreeableRequestBytes uint64 `json:"freeable_request_bytes,omitempty"`
	FreeableLimitBytes   uint64 `json:"freeable_limit_bytes,omitempty"`
	// Workloads are worst first.
	Workloads []*Row `json:"workloads"`

	// hasHistory is false for a report from events alone.
	hasHistory bool
	cluster    bool
}

// Counts are of the period's events. Kills are the kernel's and those of userspace killers.
type Counts struct {
	Kills     int `json:"kills"`
	Evictions int `json:"evictions"`
	Episodes  int `json:"episodes"`
	OOMErrors int `json:"oom_errors,omitempty"`
}

// Row is a workload with its replicas and rollouts.
type Row struct {
	Name string `json:"name"`
	// Workload is the latest replica. It is empty where a log names none.
	Workload event.Workload `json:"workload"`
	Nodes    []string       `json:"nodes,omitempty"`
	// Replicas counts those that ran at the end of the period.
	Replicas int `json:"replicas,omitempty"`
	Counts
	// Causes are worst first.
	Causes []*Cause `json:"causes,omitempty"`

	Verdict        history.Verdict `json:"verdict,omitempty"`
	WatchedSeconds int64           `json:"watched_seconds,omitempty"`
	Provisional    bool            `json:"provisional"`
	PeakBytes      uint64          `json:"peak_bytes,omitempty"`
	CacheBytes     uint64          `json:"reused_cache_bytes,omitempty"`
	NeedAboveBytes uint64          `json:"need_above_bytes,omitempty"`

	RequestBytes          *uint64 `json:"request_bytes,omitempty"`
	LimitBytes            *uint64 `json:"limit_bytes,omitempty"`
	SuggestedRequestBytes uint64  `json:"suggested_request_bytes,omitempty"`
	SuggestedLimitBytes   uint64  `json:"suggested_limit_bytes,omitempty"`
	// Fix and Changes are those of the diagnosis that the row goes by.
	Fix     string         `json:"fix,omitempty"`
	Changes []event.Change `json:"changes,omitempty"`

	LeakBytesPerHour   uint64 `json:"leak_bytes_per_hour,omitempty"`
	GrowthBytesPerHour uint64 `json:"growth_bytes_per_hour,omitempty"`
	// FullAt is when the growth reaches FullBytes: the limit, or else one above the workload or the node's RAM.
	FullAt    time.Time `json:"full_at,omitzero"`
	FullBytes uint64    `json:"full_bytes,omitempty"`

	advice history.Advice
}

// Cause is a workload's events of one kind and cause.
type Cause struct {
	Kind event.Kind `json:"kind"`
	// Reason is set for an OOM kill, Limit for an oom_error, and State for an episode.
	Limit  event.Limit         `json:"limit,omitempty"`
	Reason event.Reason        `json:"reason,omitempty"`
	State  event.PressureState `json:"state,omitempty"`
	Cause  event.Cause         `json:"cause,omitempty"`
	// Culprit names the workload that held the memory, if that is another.
	Culprit string `json:"culprit,omitempty"`
	Count   int    `json:"count"`
	// These are of the latest event.
	LastTime time.Time `json:"last_time,omitzero"`
	LastSeq  uint64    `json:"last_seq"`
	LastNode string    `json:"last_node,omitempty"`
}
