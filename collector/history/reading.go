//go:build linux

package history

import (
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/internal/optional"
)

// readingOf takes the need from memory.stat alone. The usage is read at another
// moment, and whatever cache came or went in between would count as need.
func readingOf(stat cgroupfs.Stat, watermark uint64) Reading {
	known := optional.OrZero[uint64]
	// The two file lists hold just what reclaim can drop: no tmpfs and no locked pages.
	cache := known(stat.ActiveFile) + known(stat.InactiveFile)
	reclaimable := cache + known(stat.ReclaimableSlab)
	usage := known(stat.Anon) + known(stat.File) + known(stat.Kernel) + known(stat.Socket) + known(stat.HugePages)
	// A mapped page stays on the inactive list until reclaim finds it in use.
	mapped := known(stat.Mapped) - min(known(stat.Mapped), known(stat.Shmem))
	return Reading{
		Need: usage - min(usage, reclaimable) + known(stat.Swap), Swap: known(stat.Swap),
		Reclaimable: reclaimable, Reused: min(max(known(stat.ActiveFile), mapped), cache),
		Watermark: watermark, Refaults: known(stat.Refaults),
	}
}
