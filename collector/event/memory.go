package event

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

// Moment says when a figure was read, relative to a kill.
type Moment string

// The moments.
const (
	AtKill     Moment = "at_kill"
	BeforeKill Moment = "before_kill"
	AfterKill  Moment = "after_kill"
)

// Split says what kind of memory makes up a usage. FileBytes includes
// ShmemBytes and DirtyBytes, as in the kernel; SwapBytes is outside the usage.
type Split struct {
	AnonBytes   *uint64 `json:"anon_bytes,omitempty"`
	FileBytes   *uint64 `json:"file_bytes,omitempty"`
	ShmemBytes  *uint64 `json:"shmem_bytes,omitempty"`
	KernelBytes *uint64 `json:"kernel_bytes,omitempty"`
	SocketBytes *uint64 `json:"socket_bytes,omitempty"`
	DirtyBytes  *uint64 `json:"dirty_bytes,omitempty"`
	SwapBytes   *uint64 `json:"swap_bytes,omitempty"`
	// WritebackBytes is file pages on their way to the disk. LockedBytes is pages of any kind that are locked in RAM.
	WritebackBytes *uint64 `json:"writeback_bytes,omitempty"`
	LockedBytes    *uint64 `json:"locked_bytes,omitempty"`
	// These three are parts of KernelBytes.
	PageTableBytes *uint64 `json:"page_table_bytes,omitempty"`
	SlabBytes      *uint64 `json:"slab_bytes,omitempty"`
	ZswapBytes     *uint64 `json:"zswap_bytes,omitempty"`
	// HugePageBytes is in a cgroup's usage only with memory_hugetlb_accounting. For the node it is the reserved pool.
	HugePageBytes *uint64 `json:"huge_page_bytes,omitempty"`
	// SplitRead is set in kills only.
	SplitRead Moment `json:"split_read,omitempty"`
}

// Memory describes a workload or a domain. An unlimited limit is nil. The
// host's limit is its RAM.
type Memory struct {
	// UsageBytes includes page cache.
	UsageBytes *uint64 `json:"usage_bytes,omitempty"`
	// WorkingSetBytes is usage less inactive file pages.
	WorkingSetBytes *uint64 `json:"working_set_bytes,omitempty"`
	PeakBytes       *uint64 `json:"peak_bytes,omitempty"`
	LimitBytes      *uint64 `json:"limit_bytes,omitempty"`
	// HighBytes is memory.high, where the kernel starts to throttle.
	HighBytes *uint64 `json:"high_bytes,omitempty"`
	Request
	Split
}
