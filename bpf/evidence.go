package bpf

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// Detail is what a record holds of a victim beside its Task.
type Detail struct {
	mem.Footprint
	PPID       int
	ParentComm string
	// Started is CLOCK_BOOTTIME, as Record.Uptime is.
	Started time.Duration
	// Cmdline is the start of the arguments, each ended by a NUL. It is not masked, and is empty if unknown.
	Cmdline string
}

// Scan is the allocation that failed, and what the kernel weighed to choose a victim.
type Scan struct {
	Order   int
	GFPMask uint32
	// Count is how many processes there were. It is 0 if the kernel chose without a scan, or the scan is not hooked.
	Count int
	// Processes and Groups are the largest, in no order. Command lines are as in a Detail.
	Processes []mem.Task
	Groups    []mem.Group
}

// evidenceDecoders are for the entries that stand between tasks.
var evidenceDecoders = map[uint32]func(raw *[]byte, into *Record) error{
	entryDecision: decodeDecision, entryProcess: decodeProcess, entryGroup: decodeGroup, entryNode: decodeNode,
	entrySigterm: decodeSigterm, entryExit: decodeExit, entryRefusal: decodeRefusal, entryStartedAs: decodeOptions, entryNodeOptions: decodeOptions,
}

var errNoDecision = errors.New("a scan's entry comes before its decision")

func footprintOf(anonPages, shmemPages, swapPages, pageTableBytes uint64) mem.Footprint {
	return mem.Footprint{AnonBytes: new(inBytes(anonPages)), ShmemBytes: new(inBytes(shmemPages)), SwapBytes: new(inBytes(swapPages)), PageTableBytes: &pageTableBytes}
}

func decodeDetail(raw *[]byte) (*Detail, error) {
	entry, err := take[killsDetailEntry](raw)
	if err != nil {
		return nil, err
	}
	f := &entry.Footprint
	detail := &Detail{
		Footprint: footprintOf(f.AnonPages, f.ShmemPages, f.SwapPages, f.PageTableBytes),
		PPID:      int(entry.Ppid), ParentComm: unix.ByteSliceToString(entry.ParentComm[:]), Started: time.Duration(entry.StartBootNs),
	}
	detail.Cmdline, err = takeText(raw, entry.CmdlineSize)
	return detail, err
}

func decodeDecision(raw *[]byte, into *Record) error {
	entry, err := take[killsDecisionEntry](raw)
	into.Scan = &Scan{Order: int(entry.Order), GFPMask: entry.GfpMask, Count: int(entry.Processes)}
	return err
}

func decodeProcess(raw *[]byte, into *Record) error {
	entry, err := take[killsProcessEntry](raw)
	if err != nil {
		return err
	}
	if into.Scan == nil {
		return errNoDecision
	}
	f := &entry.Footprint
	process := mem.Task{CgroupID: entry.CgroupId, ProcessUsage: mem.ProcessUsage{
		Process:  mem.Process{PID: int(entry.Pid), Comm: unix.ByteSliceToString(entry.Comm[:])},
		RSSBytes: inBytes(entry.RssPages), OOMScoreAdj: new(int(entry.OomScoreAdj)),
		Footprint: footprintOf(f.AnonPages, f.ShmemPages, f.SwapPages, f.PageTableBytes),
	}}
	process.Cmdline, err = takeText(raw, entry.CmdlineSize)
	into.Scan.Processes = append(into.Scan.Processes, process)
	return err
}

func decodeGroup(raw *[]byte, into *Record) error {
	entry, err := take[killsGroupEntry](raw)
	if into.Scan == nil {
		return errNoDecision
	}
	group := mem.ProcessGroup{Comm: unix.ByteSliceToString(entry.Comm[:]), Count: int(entry.Count), Bytes: inBytes(entry.Pages)}
	into.Scan.Groups = append(into.Scan.Groups, mem.Group{ProcessGroup: group, CgroupID: entry.CgroupId})
	return err
}

func decodeNode(raw *[]byte, into *Record) error {
	entry, err := take[killsNodeEntry](raw)
	page := uint64(os.Getpagesize())
	stats := rawStats{entry.Stats, entry.StatsRead}
	// The kernel counts the swap cache among the file pages, though it is anonymous
	// memory. How much of it is mapped, and so counted as that too, it does not say.
	stats.values[statFile] -= stats.values[statSwapCache]
	stats.values[statAnon] = max(stats.values[statAnon], stats.values[statSwapCache])
	if free := stats.bytes(statFree, page); free != nil && entry.ManagedPages > 0 {
		into.Node = &mem.Node{SizeBytes: inBytes(entry.ManagedPages), FreeBytes: *free, Split: stats.decode(page).Split}
		// The node's count is of the huge pages in use, and not of the pool.
		into.Node.Split.HugePageBytes = nil
		if into.Cause == mem.CauseNUMA {
			into.Node.NUMANodes = nodeList(entry.Nodes)
		}
	}
	return err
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
