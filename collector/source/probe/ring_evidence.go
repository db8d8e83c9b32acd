package probe

import (
	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// These bits of a gfp mask have been the same in every kernel.
const (
	gfpDMA   = 0x1
	gfpDMA32 = 0x4
)

// addEvidence adds what a record holds of the domain.
func addEvidence(kill *source.Kill, record *bpf.Record) {
	kill.Node = record.Node
	scan := record.Scan
	if scan == nil {
		return
	}
	if kill.Cause == mem.CauseHost || kill.Cause == mem.CauseNUMA {
		kill.Allocation = &event.Allocation{Order: scan.Order, Zone: zoneOf(scan.GFPMask)}
	}
	kill.TaskCount, kill.Tasks, kill.Groups = scan.Count, scan.Processes, scan.Groups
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
