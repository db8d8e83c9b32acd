package event

import (
	"errors"
	"time"
)

// Signal is something that the daemon watches for.
type Signal string

// The signals.
const (
	SignalOOMKill       Signal = "oom_kill"
	SignalPressure      Signal = "pressure"
	SignalUserspaceKill Signal = "userspace_kill"
)

// Status is the daemon's present view of the node.
type Status struct {
	Node    string         `json:"node,omitempty"`
	Memory  *NodeMemory    `json:"memory,omitempty"`
	Sources []SourceStatus `json:"sources"`
	// Warnings are troubles that belong to no one signal, such as a full disk.
	Warnings []string `json:"warnings,omitempty"`
	// Unseen names what this kernel cannot show, each with the reason.
	Unseen    []string         `json:"unseen,omitempty"`
	Profiles  *ProfileStatus   `json:"profiles,omitempty"`
	Workloads []WorkloadStatus `json:"workloads"`
	// LaterLives are of the names that have run again since their last kill, oom_error or sigkill, and have ended without one.
	LaterLives []Life `json:"later_lives,omitempty"`
}

// Life is one run of a workload, from when its cgroup was made until that was removed.
type Life struct {
	// Name is the workload's DisplayName.
	Name  string    `json:"name"`
	Ended time.Time `json:"ended"`
}

// NodeMemory is the memory of the whole node.
type NodeMemory struct {
	TotalBytes uint64 `json:"total_bytes"`
	// AvailableBytes is the kernel's estimate of what can be had without swapping.
	AvailableBytes *uint64 `json:"available_bytes,omitempty"`
	SwapTotalBytes *uint64 `json:"swap_total_bytes,omitempty"`
	SwapUsedBytes  *uint64 `json:"swap_used_bytes,omitempty"`
	// StallRatio is the share of the last 10 s in which some task waited for memory. It is nil without PSI.
	StallRatio *float64 `json:"stall_ratio,omitempty"`
}

// SourceStatus says how one signal is watched. A signal has one entry.
type SourceStatus struct {
	Signal Signal `json:"signal"`
	Source Source `json:"source"`
	Up     bool   `json:"up"`
	// Detail is the mechanism in use, such as "fentry".
	Detail string `json:"detail,omitempty"`
	// Cause says why a better mechanism is not in use, or why the signal is down.
	Cause string `json:"cause,omitempty"`
}

// WorkloadStatus is a live workload, or a dead one that had an event.
type WorkloadStatus struct {
	Workload Workload `json:"workload"`
	// Gone marks a workload whose cgroup no longer exists. It has no Memory.
	Gone   bool    `json:"gone,omitempty"`
	Memory *Memory `json:"memory,omitempty"`
	// GrowthBytesPerSecond is the recent trend of the working set.
	GrowthBytesPerSecond *float64 `json:"growth_bytes_per_second,omitempty"`
	OOMEvents            uint64   `json:"oom_events"`
	// Limitation, LastKillSeq and LastKillTime describe the latest OOM kill.
	Limitation   *Limitation     `json:"limitation,omitempty"`
	LastKillSeq  uint64          `json:"last_kill_seq,omitempty"`
	LastKillTime time.Time       `json:"last_kill_time,omitzero"`
	Pressure     *PressureStatus `json:"pressure,omitempty"`
	// LastEvictionSeq and LastEvictionTime are set for a pod that the kubelet evicted for memory.
	LastEvictionSeq  uint64    `json:"last_eviction_seq,omitempty"`
	LastEvictionTime time.Time `json:"last_eviction_time,omitzero"`
	// OOMErrors counts its oom_error events, and LastOOMError is the latest.
	OOMErrors    uint64         `json:"oom_errors,omitempty"`
	LastOOMError *OOMErrorBrief `json:"last_oom_error,omitempty"`
}

// OOMErrorBrief points to an oom_error event.
type OOMErrorBrief struct {
	Seq   uint64    `json:"seq"`
	Time  time.Time `json:"time"`
	Limit Limit     `json:"limit"`
}

// ErrNoWorkload answers a question about a cgroup that is no live workload's.
var ErrNoWorkload = errors.New("no live workload has that cgroup")

// WorkloadDetail is a closer look at one live workload. Its fields are as in an Event.
type WorkloadDetail struct {
	Time         time.Time      `json:"time"`
	Workload     Workload       `json:"workload"`
	Memory       *Memory        `json:"memory,omitempty"`
	History      []Sample       `json:"history,omitempty"`
	Processes    []ProcessUsage `json:"processes,omitempty"`
	ProcessCount int            `json:"process_count,omitempty"`
}
