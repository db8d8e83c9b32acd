package collector

import (
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
)

// NodeMemory reads the node's memory now. It is nil if that fails.
func NodeMemory(h host.Host) *event.NodeMemory {
	memory, err := h.Memory()
	if err != nil {
		return nil
	}
	return &event.NodeMemory{
		TotalBytes: memory.Total, AvailableBytes: memory.Available,
		SwapTotalBytes: memory.SwapTotal, SwapUsedBytes: memory.Stat.SwapBytes, StallRatio: h.RecentStall(),
	}
}
