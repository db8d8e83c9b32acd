package bpf

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Footprint is a process's memory in bytes. Anon and Shmem are parts of its RSS, and the others are not.
type Footprint struct{ Anon, Shmem, Swap, PageTables uint64 }

// Detail is what a record holds of a victim beside its Task.
type Detail struct {
	Footprint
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
	// Processes and Groups are the largest, in no order.
	Processes []Process
	Groups    []Group
}

// Process is one that the kernel weighed.
type Process struct {
	Footprint
	PID, OOMScoreAdj   int
	Comm               string
	CgroupID, RSSBytes uint64
	// Cmdline is as in a Detail.
	Cmdline string
}

// Group is the processes of one name in one cgroup. Bytes is their anonymous memory and swap.
type Group struct {
	Comm            string
	Count           int
	CgroupID, Bytes uint64
}

// Node is the memory of the NUMA nodes that the failed allocation could use, in bytes.
type Node struct {
	// Nodes has a bit for each of them.
	Nodes      uint64
	Size, Free uint64
	Stats      Stats
}

// evidenceDecoders are for the entries that stand between tasks.
var evidenceDecoders = map[uint32]func(raw *[]byte, into *Record) error{
	entryDecision: decodeDecision, entryProcess: decodeProcess, entryGroup: decodeGroup, entryNode: decodeNode,
}

var errNoDecision = errors.New("a scan's entry comes before its decision")

func footprintOf(anonPages, shmemPages, swapPages, pageTableBytes uint64) Footprint {
	return Footprint{inBytes(anonPages), inBytes(shmemPages), inBytes(swapPages), pageTableBytes}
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
	process := Process{
		Footprint: footprintOf(f.AnonPages, f.ShmemPages, f.SwapPages, f.PageTableBytes),
		PID:       int(entry.Pid), OOMScoreAdj: int(entry.OomScoreAdj), Comm: unix.ByteSliceToString(entry.Comm[:]),
		CgroupID: entry.CgroupId, RSSBytes: inBytes(entry.RssPages),
	}
	process.Cmdline, err = takeText(raw, entry.CmdlineSize)
	into.Scan.Processes = append(into.Scan.Processes, process)
	return err
}

func decodeGroup(raw *[]byte, into *Record) error {
	entry, err := take[killsGroupEntry](raw)
	if into.Scan == nil {
		return errNoDecision
	}
	into.Scan.Groups = append(into.Scan.Groups, Group{unix.ByteSliceToString(entry.Comm[:]), int(entry.Count), entry.CgroupId, inBytes(entry.Pages)})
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
		into.Node = &Node{Nodes: entry.Nodes, Size: inBytes(entry.ManagedPages), Free: *free, Stats: stats.decode(page)}
	}
	return err
}
