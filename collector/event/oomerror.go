package event

// Limit says what a program ran out of, where the kernel killed nothing.
type Limit string

// The limits. The first four are a runtime's own, and the others the kernel's.
const (
	LimitJavaHeap      Limit = "java_heap"
	LimitJavaMetaspace Limit = "java_metaspace"
	LimitJavaDirect    Limit = "java_direct"
	LimitV8Heap        Limit = "v8_heap"
	LimitAddressSpace  Limit = "address_space"
	LimitOvercommit    Limit = "overcommit"
	LimitMapCount      Limit = "map_count"
	LimitTmpfs         Limit = "tmpfs"
	LimitHugePages     Limit = "huge_pages"
)

// Limits lists every Limit.
func Limits() []Limit {
	return []Limit{
		LimitJavaHeap, LimitJavaMetaspace, LimitJavaDirect, LimitV8Heap, LimitAddressSpace, LimitOvercommit, LimitMapCount, LimitTmpfs, LimitHugePages,
	}
}

// The settings of an OOMError that tell two kinds of one Limit apart.
const (
	SettingAddressSpace = "RLIMIT_AS"
	SettingData         = "RLIMIT_DATA"
	// SettingStrictOvercommit keeps count of all that is promised. Without it the kernel refuses only what is larger than RAM and swap.
	SettingStrictOvercommit = "vm.overcommit_memory=2"
)

// OOMError says that a program ran out of memory, and the kernel killed nothing.
type OOMError struct {
	Limit   Limit  `json:"limit"`
	Setting string `json:"setting,omitempty"`
	// LimitBytes is the limit's value, and LimitCount that of vm.max_map_count.
	LimitBytes *uint64 `json:"limit_bytes,omitempty"`
	LimitCount uint64  `json:"limit_count,omitempty"`
	// RequestedBytes is what was refused, and UsedBytes what already counted against the limit.
	RequestedBytes *uint64 `json:"requested_bytes,omitempty"`
	UsedBytes      *uint64 `json:"used_bytes,omitempty"`
	// Reserving says that the request was only for address space, with no memory behind it yet.
	Reserving bool `json:"reserving,omitempty"`
	// Mount is the last part of the path of a tmpfs, and HugePageBytes the size of a pool's pages.
	Mount         string `json:"mount,omitempty"`
	HugePageBytes uint64 `json:"huge_page_bytes,omitempty"`

	Process Victim `json:"process"`
	// PeakRSSBytes is the most that the process has ever held.
	PeakRSSBytes *uint64 `json:"peak_rss_bytes,omitempty"`
	// Ended says whether the process ended. It then has an ExitStatus or a Signal, if its end was seen.
	Ended      bool   `json:"ended"`
	ExitStatus *int   `json:"exit_status,omitempty"`
	Signal     string `json:"signal,omitempty"`
	// Count is how many errors a JVM has thrown since its last event, where it counts them.
	Count uint64 `json:"count,omitempty"`
	// GrowthSeconds is for how long what a JVM's heap keeps had been rising.
	GrowthSeconds float64 `json:"growth_seconds,omitempty"`
	// NodeBytes is the node's RAM, and NodeSwapBytes its swap.
	NodeBytes     uint64 `json:"node_bytes,omitempty"`
	NodeSwapBytes uint64 `json:"node_swap_bytes,omitempty"`
	// Message holds no command line.
	Message string `json:"message"`
}

// Sigkill says that a workload's main process died of a SIGKILL that no memory killer sent. The event's Sender sent it.
type Sigkill struct {
	// AfterSigtermSeconds is nil if no SIGTERM came first. SigtermIgnored says that the process never got it.
	AfterSigtermSeconds *float64 `json:"after_sigterm_seconds,omitempty"`
	SigtermIgnored      bool     `json:"sigterm_ignored,omitempty"`
	// SenderParent is the name of the process that started the sender.
	SenderParent string  `json:"sender_parent,omitempty"`
	SenderUID    *uint32 `json:"sender_uid,omitempty"`
	// KubeletReason is what the pod's status says of why it was stopped.
	KubeletReason string `json:"kubelet_reason,omitempty"`
	Message       string `json:"message"`
}
