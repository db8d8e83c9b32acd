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
	// Drivers is as far as the source tells. Suspect is a driver that was at work when memory ran out.
	Drivers Drivers
	Suspect Driver
	// ReservedBytes is RAM beside SizeBytes that the kernel does not manage, which may be a balloon's.
	ReservedBytes *uint64
	// MovableFreeBytes is the part of FreeBytes in zones that the failed allocation could not use.
	MovableFreeBytes *uint64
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
