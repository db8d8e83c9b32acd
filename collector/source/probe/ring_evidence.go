package probe

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// These bits of a gfp mask have been the same in every kernel.
const (
	gfpDMA   = 0x1
	gfpDMA32 = 0x4
)

// addEvidence adds what a record holds of the domain.
func addEvidence(kill *source.Kill, record *bpf.Record) {
	if node := record.Node; node != nil {
		kill.Node = &source.Node{SizeBytes: node.Size, FreeBytes: node.Free, Split: splitOf(node.Stats)}
		// The node's count is of the huge pages in use, and not of the pool.
		kill.Node.Split.HugePageBytes = nil
		if kill.Cause == source.CauseNUMA {
			kill.Node.NUMANodes = nodeList(node.Nodes)
		}
	}
	scan := record.Scan
	if scan == nil {
		return
	}
	if kill.Cause == source.CauseHost || kill.Cause == source.CauseNUMA {
		kill.Allocation = &event.Allocation{Order: scan.Order, Zone: zoneOf(scan.GFPMask)}
	}
	kill.TaskCount = scan.Count
	for _, p := range scan.Processes {
		kill.Tasks = append(kill.Tasks, source.Task{CgroupID: p.CgroupID, ProcessUsage: event.ProcessUsage{
			Process: event.Process{PID: p.PID, Comm: p.Comm}, Cmdline: p.Cmdline,
			RSSBytes: p.RSSBytes, OOMScoreAdj: &p.OOMScoreAdj, Footprint: footprintOf(p.Footprint),
		}})
	}
	for _, g := range scan.Groups {
		kill.Groups = append(kill.Groups, source.Group{CgroupID: g.CgroupID, ProcessGroup: event.ProcessGroup{Comm: g.Comm, Count: g.Count, Bytes: g.Bytes}})
	}
}

func zoneOf(gfpMask uint32) string {
	switch {
	case gfpMask&gfpDMA != 0:
		return "DMA"
	case gfpMask&gfpDMA32 != 0:
		return "DMA32"
	}
	return ""
}

// nodeList writes a mask of NUMA nodes as the kernel does: "0,2-3".
func nodeList(mask uint64) string {
	var runs []string
	for mask != 0 {
		first := bits.TrailingZeros64(mask)
		length := bits.TrailingZeros64(^(mask >> first))
		run := fmt.Sprint(first)
		if length > 1 {
			run += fmt.Sprint("-", first+length-1)
		}
		runs, mask = append(runs, run), mask>>(first+length)<<(first+length)
	}
	return strings.Join(runs, ",")
}

func footprintOf(f bpf.Footprint) event.Footprint {
	return event.Footprint{AnonBytes: &f.Anon, ShmemBytes: &f.Shmem, SwapBytes: &f.Swap, PageTableBytes: &f.PageTables}
}

func splitOf(stats bpf.Stats) event.Split {
	return event.Split{
		AnonBytes: stats.Anon, FileBytes: stats.File, ShmemBytes: stats.Shmem, KernelBytes: stats.Kernel,
		SocketBytes: stats.Socket, DirtyBytes: stats.Dirty, SwapBytes: stats.Swap,
		WritebackBytes: stats.Writeback, LockedBytes: stats.Locked, PageTableBytes: stats.PageTables, SlabBytes: stats.Slab,
		ZswapBytes: stats.Zswap, HugePageBytes: stats.HugePages,
	}
}
