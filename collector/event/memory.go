package event

import "github.com/oomwhy/oomwhy/internal/mem"

// RequestSource says where a request came from.
type RequestSource string

// The sources of a request, most trusted first.
const (
	RequestFromKubernetes  RequestSource = "kubernetes"
	RequestFromCgroup      RequestSource = "cgroup"
	RequestFromQoS         RequestSource = "qos"
	RequestFromOOMScoreAdj RequestSource = "oom_score_adj"
)

// Request is the memory a workload was promised: an exact figure, a range
// (from oom_score_adj only), or unknown.
type Request struct {
	RequestBytes    *uint64       `json:"request_bytes,omitempty"`
	RequestMinBytes *uint64       `json:"request_min_bytes,omitempty"`
	RequestMaxBytes *uint64       `json:"request_max_bytes,omitempty"`
	RequestSource   RequestSource `json:"request_source,omitempty"`
}

// The kernel's figures are defined below the packages that read them.
type (
	// Split says what kind of memory makes up a usage.
	Split = mem.Split
	// Moment says when a figure was read, relative to a kill.
	Moment = mem.Moment
	// Process names a task.
	Process = mem.Process
	// Footprint is a process's memory beside its RSS.
	Footprint = mem.Footprint
	// ProcessUsage is a process that held memory in the domain.
	ProcessUsage = mem.ProcessUsage
	// ProcessGroup is the processes of one name in one cgroup.
	ProcessGroup = mem.ProcessGroup
	// SlabCache is one of the kernel's caches of objects.
	SlabCache = mem.SlabCache
)

// The moments.
const (
	AtKill     = mem.AtKill
	BeforeKill = mem.BeforeKill
	AfterKill  = mem.AfterKill
)

// Memory describes a workload or a domain. An unlimited limit is nil. The
// host's limit is its RAM.
type Memory struct {
	// UsageBytes includes page cache.
	UsageBytes *uint64 `json:"usage_bytes,omitempty"`
	// UsageAtLeast marks a UsageBytes that is only the victim's own memory, which is all that a kernel log may tell of its workload.
	UsageAtLeast bool `json:"usage_at_least,omitempty"`
	// WorkingSetBytes is usage less inactive file pages.
	WorkingSetBytes *uint64 `json:"working_set_bytes,omitempty"`
	PeakBytes       *uint64 `json:"peak_bytes,omitempty"`
	LimitBytes      *uint64 `json:"limit_bytes,omitempty"`
	// HighBytes is memory.high, where the kernel starts to throttle.
	HighBytes *uint64 `json:"high_bytes,omitempty"`
	Request
	Split
}
