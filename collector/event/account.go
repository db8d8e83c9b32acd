package event

import "github.com/oomwhy/oomwhy/internal/mem"

// Drivers is the node's memory that no process and no cgroup holds.
type Drivers = mem.Drivers

// Account splits a domain into parts that add up to its size. No byte is in two
// parts, and a part that is unknown is in OtherBytes.
type Account struct {
	// SizeBytes is the limit of a cgroup, or the RAM of the node or of the allowed NUMA nodes.
	SizeBytes uint64 `json:"size_bytes"`
	// Read says when the domain's totals were read.
	Read Moment `json:"read,omitempty"`

	// WorkloadBytes is the heap, page cache and shared memory of the live workloads.
	WorkloadBytes *uint64 `json:"workload_bytes,omitempty"`
	// RootBytes is the same for the processes of the root cgroup.
	RootBytes *uint64 `json:"root_bytes,omitempty"`
	// LeftBehindBytes is what removed cgroups are still charged for.
	LeftBehindBytes *uint64 `json:"left_behind_bytes,omitempty"`
	// UnplacedBytes is heap, page cache and shared memory whose owners are unknown, as in a kernel log.
	UnplacedBytes *uint64 `json:"unplaced_bytes,omitempty"`
	// OutsideBytes is the same for the rest of the host, where the node is a container and the domain is larger than it.
	OutsideBytes *uint64 `json:"outside_bytes,omitempty"`
	// HugePageBytes is the reserved pool, used or not.
	HugePageBytes  *uint64 `json:"huge_page_bytes,omitempty"`
	PageTableBytes *uint64 `json:"page_table_bytes,omitempty"`
	SlabBytes      *uint64 `json:"slab_bytes,omitempty"`
	SocketBytes    *uint64 `json:"socket_bytes,omitempty"`
	ZswapBytes     *uint64 `json:"zswap_bytes,omitempty"`
	// KernelBytes is the rest of the kernel's memory that is known, such as stacks and a cgroup's pipes.
	KernelBytes *uint64 `json:"kernel_bytes,omitempty"`
	Drivers
	FreeBytes *uint64 `json:"free_bytes,omitempty"`
	// OtherBytes is what nothing explains, such as the memory of other drivers.
	OtherBytes uint64 `json:"other_bytes"`

	// The fields below are details, not parts.

	// OwnerlessShmemBytes is the tmpfs and shared memory that is charged to no live workload.
	OwnerlessShmemBytes *uint64 `json:"ownerless_shmem_bytes,omitempty"`
	UnusedHugePageBytes *uint64 `json:"unused_huge_page_bytes,omitempty"`
	// Suspect is a driver in the stack trace of the allocation that failed: zfs, balloon or gpu.
	Suspect string `json:"suspect,omitempty"`
	// ReservedBytes is RAM beside the size that the kernel does not manage.
	ReservedBytes *uint64 `json:"reserved_bytes,omitempty"`
	// MovableFreeBytes is the free memory that the failed allocation could not use, being in the Movable or HighMem zone or in CMA.
	MovableFreeBytes *uint64 `json:"movable_free_bytes,omitempty"`
	// ProcessBytes adds up all of the domain's processes as a ProcessGroup does, and ProcessSwapBytes is their swap.
	ProcessBytes     *uint64 `json:"process_bytes,omitempty"`
	ProcessSwapBytes *uint64 `json:"process_swap_bytes,omitempty"`
	// Slabs are the node's largest slab caches, and Segments its largest System V segments.
	Slabs    []SlabCache `json:"slabs,omitempty"`
	Segments []Segment   `json:"segments,omitempty"`
	// NUMANodes lists the allowed nodes of a NUMA kill, as in "0,2-3".
	NUMANodes string `json:"numa_nodes,omitempty"`
	Swap      *Swap  `json:"swap,omitempty"`
}

// Segment is a System V shared memory segment.
type Segment struct {
	// ID is what `ipcrm -m` takes.
	ID  int    `json:"id"`
	Key string `json:"key,omitempty"`
	// Bytes is what it holds in RAM and swap.
	Bytes      uint64 `json:"bytes"`
	Attached   int    `json:"attached"`
	CreatorPID int    `json:"creator_pid,omitempty"`
	// CreatorGone says that the process that made it has ended.
	CreatorGone bool `json:"creator_gone,omitempty"`
}

// SwapState says whether the domain could have swapped more.
type SwapState string

// The states of swap.
const (
	// SwapNone means that the node has no swap.
	SwapNone SwapState = "none"
	// SwapAvailable means that there was room, however much was used.
	SwapAvailable SwapState = "available"
	// SwapFull means that the node's swap, or the cgroup's share of it, was used up.
	SwapFull SwapState = "full"
	// SwapForbidden means that the node has swap, and the cgroup may use none.
	SwapForbidden SwapState = "forbidden"
)

// Swap is a domain's swap.
type Swap struct {
	State     SwapState `json:"state"`
	UsedBytes *uint64   `json:"used_bytes,omitempty"`
	// LimitBytes is the cgroup's swap limit if it has one, and otherwise the node's swap.
	LimitBytes *uint64 `json:"limit_bytes,omitempty"`
}
