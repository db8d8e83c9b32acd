// Package mem is arithmetic on the kernel's memory figures, which are not read at one instant.
package mem

import (
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/optional"
)

// Less is a difference that stops at zero.
func Less(a, b uint64) uint64 { return a - min(a, b) }

// Cache is the page cache that reclaim could drop: all file pages but shared memory and locked pages.
func Cache(s event.Split) uint64 {
	return Less(optional.OrZero(s.FileBytes), optional.OrZero(s.ShmemBytes)+optional.OrZero(s.LockedBytes))
}

// SplitOf is memory.stat as an event has it.
func SplitOf(stat cgroupfs.Stat, moment event.Moment) event.Split {
	return event.Split{
		AnonBytes: stat.Anon, FileBytes: stat.File, ShmemBytes: stat.Shmem, KernelBytes: stat.Kernel,
		SocketBytes: stat.Socket, DirtyBytes: stat.Dirty, SwapBytes: stat.Swap, SplitRead: moment,
		WritebackBytes: stat.Writeback, LockedBytes: stat.Locked, PageTableBytes: stat.PageTables, SlabBytes: stat.Slab,
		ZswapBytes: stat.Zswap, HugePageBytes: stat.HugePages,
	}
}

// CacheOf is the page cache in a memory.stat that reclaim could drop.
func CacheOf(stat cgroupfs.Stat) uint64 { return Cache(SplitOf(stat, "")) }
