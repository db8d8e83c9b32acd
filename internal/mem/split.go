// Package mem holds the kernel's figures of memory, whoever read them: eBPF, a cgroup's files, /proc or a log.
// A figure that is unknown is nil. The figures are not read at one instant, so no difference goes below zero.
//
// The types with JSON names are API, which package event offers under the same names.
package mem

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

// Cache is the page cache that reclaim could drop: all file pages but shared memory and locked pages.
func (s Split) Cache() uint64 {
	return Less(OrZero(s.FileBytes), OrZero(s.ShmemBytes)+OrZero(s.LockedBytes))
}

// Total is the usage that the kinds add up to.
func (s Split) Total() uint64 {
	return OrZero(s.AnonBytes) + OrZero(s.FileBytes) + OrZero(s.KernelBytes) + OrZero(s.SocketBytes) + OrZero(s.HugePageBytes)
}

// At returns the split, marked with the moment of its reading.
func (s Split) At(moment Moment) Split {
	s.SplitRead = moment
	return s
}

// Plus leaves a kind unknown only if both splits do.
func (s Split) Plus(other Split) Split {
	sums := s.kinds()
	for i, kind := range other.kinds() {
		*sums[i] = Sum(*sums[i], *kind)
	}
	return s
}

func (s *Split) kinds() []**uint64 {
	return []**uint64{
		&s.AnonBytes, &s.FileBytes, &s.ShmemBytes, &s.KernelBytes, &s.SocketBytes, &s.DirtyBytes, &s.SwapBytes,
		&s.WritebackBytes, &s.LockedBytes, &s.PageTableBytes, &s.SlabBytes, &s.ZswapBytes, &s.HugePageBytes,
	}
}
