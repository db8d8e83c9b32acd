//go:build linux

package history

import (
	"github.com/oomwhy/oomwhy/internal/mem"
)

// readingOf takes the need from memory.stat alone. The usage is read at another
// moment, and whatever cache came or went in between would count as need.
func readingOf(stat mem.Stat, watermark uint64) Reading {
	swap := mem.OrZero(stat.SwapBytes)
	return Reading{
		Need: mem.Need(stat.Total(), stat.Reclaimable(), swap), Swap: swap, Reclaimable: stat.Reclaimable(),
		// A mapped page stays on the inactive list until reclaim finds it in use.
		Reused:    min(max(mem.OrZero(stat.ActiveFile), stat.MappedCache()), stat.Cache()),
		Watermark: watermark, Refaults: mem.OrZero(stat.Refaults),
	}
}
