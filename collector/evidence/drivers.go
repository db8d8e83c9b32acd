package evidence

import (
	"cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file adds to the node's account the memory that no process holds.

// driversAt is what the source saw, and for a recent event what can be read now. A warning gets
// none: it is about what grows, and the ARC and a balloon may well give way to that.
func (b *Gatherer) driversAt(e *event.Event, node *mem.Node) mem.Drivers {
	if node == nil || node.NUMANodes != "" || e.Kind == event.KindWarning {
		return mem.Drivers{}
	}
	held := node.Drivers
	if b.Processes != nil && Recent(e.Time) {
		now := b.Processes.Drivers()
		held.BalloonBytes, held.GPUBytes = cmp.Or(held.BalloonBytes, now.BalloonBytes), cmp.Or(held.GPUBytes, now.GPUBytes)
		held.ARCBytes, held.ZramBytes = now.ARCBytes, now.ZramBytes
	}
	return held
}

// putBackBalloon makes the node as large as it was without its balloon, and returns by how much it grew. Some
// drivers take a balloon off the kernel's total and others leave it in the usage, where nothing else explains it.
func putBackBalloon(memory *event.Memory, held mem.Drivers) uint64 {
	balloon := known(held.BalloonBytes)
	unexplained := mem.Less(*memory.UsageBytes, memory.Total()+known(held.GPUBytes))
	if unexplained >= balloon/10*9 || memory.LimitBytes == nil {
		return 0
	}
	memory.UsageBytes, memory.LimitBytes = new(*memory.UsageBytes+balloon), new(*memory.LimitBytes+balloon)
	return balloon
}

// addDrivers gives them their parts of what nothing else explains. A part of the ARC is in the slab, and stays there.
func (b *Gatherer) addDrivers(account *event.Account, rest *remainder, held mem.Drivers) {
	account.BalloonBytes, account.GPUBytes = rest.take(held.BalloonBytes), rest.take(held.GPUBytes)
	if pools := known(account.ZswapBytes); held.ZramBytes != nil && pools > 0 && account.Read == event.AtKill {
		// At a kill the kernel counts both pools as one. zram's own figure is from after it, when the victim's swap is gone.
		account.ZswapBytes = new(min(pools, known(mem.OrZero(b.nodeNow()).Split.ZswapBytes)))
		account.ZramBytes = new(pools - *account.ZswapBytes)
	} else {
		account.ZramBytes = rest.take(held.ZramBytes)
	}
	account.ARCBytes = rest.take(held.ARCBytes)
}
