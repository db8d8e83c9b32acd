package event

// Program is what a runtime said of itself when it was last read, shortly before the event.
// The workload wrote these figures, so only numbers are taken from it.
type Program struct {
	// Name is "java" or "node".
	Name string `json:"name"`
	PID  int    `json:"pid"`
	// HeapOptions are the options that size its heap, if they may be elsewhere than on its command line.
	HeapOptions []string `json:"heap_options,omitempty"`

	HeapMaxBytes       *uint64 `json:"heap_max_bytes,omitempty"`
	HeapCommittedBytes *uint64 `json:"heap_committed_bytes,omitempty"`
	HeapUsedBytes      *uint64 `json:"heap_used_bytes,omitempty"`
	// HeapKeptBytes is what the last collection of the old generation left. It is nil unless one was seen.
	HeapKeptBytes  *uint64 `json:"heap_kept_bytes,omitempty"`
	MetaspaceBytes *uint64 `json:"metaspace_bytes,omitempty"`
	// OutsideHeapBytes is the least of the process's anonymous memory that was not its heap.
	OutsideHeapBytes *uint64 `json:"outside_heap_bytes,omitempty"`
}

// Tmpfs is the mount whose files match a workload's shared memory.
type Tmpfs struct {
	// Mount is the path as the workload sees it.
	Mount string `json:"mount"`
	Bytes uint64 `json:"bytes"`
	// Largest is the folder or file in it that held most of that, if one was found.
	Largest string `json:"largest,omitempty"`
}
