// Package host is all that the collector reads of the machine. Tests put a
// made-up machine, hosttest, in its place.
package host

import (
	"os"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// Host is a machine with a memory hierarchy.
type Host interface {
	// Follow prepares to tell a follower of the cgroups.
	Follow(cgroupfs.Follower) Tree
	Files(cgroupfs.Cgroup) Files
	// Unified says whether the memory controller is on cgroup v2.
	Unified() bool
	// InContainer says that the node is a container. Memory, Reclaim and RecentStall are then the host's.
	InContainer() bool
	Events() (cgroupfs.HostEvents, error)
	// CheckKillCount reports that Events also counts the kills of other nodes.
	CheckKillCount() error
	Memory() (cgroupfs.HostMemory, error)
	Reclaim() (cgroupfs.HostReclaim, error)
	Uptime() time.Duration
	// RecentStall is the share of the last 10 s in which some task waited for memory, or nil without PSI.
	RecentStall() *float64
	// Processes returns a new reader of /proc, or nil if there is none. It reads command lines only if told to.
	Processes(cmdlines bool) Processes
}

// Processes is procs.Scanner, and the files of the node that only an account needs.
type Processes interface {
	Want(cgroupPath string)
	Last(cgroupPath string) *ProcessList
	Await(cgroupPath string, limit time.Duration) *ProcessList
	Known(pid int) (SeenProcess, bool)
	AwaitProcesses(pids []int, limit time.Duration)
	WantTmpfs(cgroupPath string, shmem uint64)
	Tmpfs(cgroupPath string) *event.Tmpfs
	Drivers() mem.Drivers
	Close()
	// These two block, and are safe for concurrent use.
	Slabs() []event.SlabCache
	Segments() []event.Segment
}

// Tree is the part of cgroupfs.Tree that the loop uses.
type Tree interface {
	Start()
	File() *os.File
	Drain() bool
	Poll()
	Polling() (int, error)
	TooLong() uint64
	Close()
}

// Files are one cgroup's, as cgroupfs.Cgroup reads them.
type Files interface {
	Usage() (uint64, error)
	Peak() (uint64, error)
	Limit() (*uint64, error)
	High() (*uint64, error)
	Request() (*uint64, error)
	SwapLimit() (*uint64, error)
	Stat() (mem.Stat, error)
	FullStat() (mem.Stat, error)
	Events() (cgroupfs.Events, error)
	Stalled() (time.Duration, error)
	// CountOOMs starts to count the OOMs of the cgroup's own limit, which v1 does not.
	CountOOMs() (Counter, error)
}

// Counter counts from when it was made.
type Counter interface {
	Value() (uint64, error)
	Close() error
}

// Linux returns the real machine.
func Linux(hierarchy *cgroupfs.Hierarchy, procfs string) Host { return linux{hierarchy, procfs} }

type linux struct {
	*cgroupfs.Hierarchy
	procfs string
}

func (l linux) Follow(follower cgroupfs.Follower) Tree {
	return cgroupfs.NewTree(l.Hierarchy, follower)
}
func (l linux) Files(cgroup cgroupfs.Cgroup) Files   { return files{cgroup} }
func (l linux) Events() (cgroupfs.HostEvents, error) { return l.NodeEvents(l.procfs) }
func (l linux) InContainer() bool                    { return l.Container }
func (l linux) Memory() (cgroupfs.HostMemory, error) { return cgroupfs.ReadHostMemory(l.procfs) }
func (l linux) Uptime() time.Duration                { return source.Uptime() }

func (l linux) Reclaim() (cgroupfs.HostReclaim, error) { return cgroupfs.ReadHostReclaim(l.procfs) }

func (l linux) Processes(cmdlines bool) Processes {
	return processes{NewScanner(l.procfs, l.Hierarchy, cmdlines), l.procfs}
}

type processes struct {
	*Scanner
	procfs string
}

func (p processes) Drivers() mem.Drivers      { return Drivers(p.procfs, "/sys") }
func (p processes) Slabs() []event.SlabCache  { return Slabs(p.procfs) }
func (p processes) Segments() []event.Segment { return Segments(p.procfs) }

type files struct{ cgroupfs.Cgroup }

func (f files) CountOOMs() (Counter, error) {
	counter, err := f.OwnOOMCounter()
	if err != nil {
		return nil, err
	}
	return counter, nil
}
