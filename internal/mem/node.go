package mem

// Node is the memory of the host, or of some of its NUMA nodes. What is unknown is nil.
type Node struct {
	SizeBytes, FreeBytes uint64
	// Split's SwapBytes is the swap in use, of SwapTotal.
	Split               Split
	SwapTotal           *uint64
	UnusedHugePageBytes *uint64
	Slabs               []SlabCache
	// NUMANodes lists the allowed nodes, as in "0,2-3", if they are not all.
	NUMANodes string
}

// SlabCache is one of the kernel's caches of objects.
type SlabCache struct {
	Name  string `json:"name"`
	Bytes uint64 `json:"bytes"`
}

// Cause says what ran out. Its values are those of the kill ring's records.
type Cause uint32

// The causes.
const (
	CauseUnknown Cause = iota
	CauseHost
	CauseLimit
	CauseNUMA
	CauseSysRq
)
