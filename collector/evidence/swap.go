package evidence

import (
	"cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// cgroupSwap is the swap of a domain that is a cgroup, or nil if too little is known.
func (b *Gatherer) cgroupSwap(domain *event.Memory, seen *source.Kill) *event.Swap {
	if !Recent(seen.Time) {
		return nil
	}
	node := b.nodeBefore(seen.Time)
	if node == nil {
		node = b.nodeNow()
	}
	if node == nil {
		return nil
	}
	if _, readAtKill := seen.Memory[seen.Domain]; !readAtKill && known(node.SwapTotal) > 0 {
		// The source has not said whether the cgroup may swap.
		return nil
	}
	return swapOf(node.SwapTotal, node.Split.SwapBytes, domain.SwapBytes, seen.SwapLimit)
}

// swapOf takes the node's swap and how much of it is used, and the domain's use and limit.
func swapOf(total, nodeUsed, used, limit *uint64) *event.Swap {
	// The last slots cannot all be used, and the figures are not read at one instant.
	nearlyAll := func(used, size *uint64) bool { return used != nil && size != nil && *used >= *size/20*19 }
	switch {
	case total == nil:
		return nil
	case *total == 0:
		return &event.Swap{State: event.SwapNone}
	case limit != nil && *limit == 0:
		return &event.Swap{State: event.SwapForbidden, LimitBytes: limit}
	}
	swap := &event.Swap{State: event.SwapAvailable, UsedBytes: used, LimitBytes: new(min(*total, *cmp.Or(limit, total)))}
	if nearlyAll(used, swap.LimitBytes) || nearlyAll(nodeUsed, total) {
		swap.State = event.SwapFull
	}
	return swap
}
