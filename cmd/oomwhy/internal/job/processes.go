package job

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// maxCmdline reaches a heap option that follows a long class path.
const maxCmdline = 64 << 10

// scanPause keeps the scans of a job with many processes to a fiftieth of exec's time.
const scanPause = 50

// processTable is the job's processes as they were last read, largest first.
type processTable struct {
	list   []event.ProcessUsage
	nextAt time.Time
	// largest is the latest largest process, with its command line.
	largest atomic.Pointer[event.ProcessUsage]
	reading atomic.Bool
}

// scan reads the processes unless that was done too recently.
func (t *processTable) scan(job dir) {
	began := time.Now()
	if began.Before(t.nextAt) {
		return
	}
	var list []event.ProcessUsage
	for _, pid := range job.allPIDs() {
		if p, dying := readProcess(pid); !dying {
			p.Cgroup = job.path
			list = append(list, p)
		}
	}
	t.nextAt = time.Now().Add(time.Since(began) * scanPause)
	if len(list) == 0 {
		return
	}
	slices.SortFunc(list, func(a, b event.ProcessUsage) int { return cmp.Compare(b.RSSBytes, a.RSSBytes) })
	t.list = list
	// Reading a command line waits for the process's memory lock, which must not hold up the watch.
	if p := list[0]; t.cmdlineOf(p.Process) == "" && t.reading.CompareAndSwap(false, true) {
		go func() {
			defer t.reading.Store(false)
			p.Cmdline = strings.ReplaceAll(proc.ReadCmdline("/proc", p.PID, maxCmdline, proc.FirstRead), "\x00", " ")
			t.largest.Store(&p)
		}()
	}
}

func (t *processTable) cmdlineOf(p event.Process) string {
	if largest := t.largest.Load(); largest != nil && largest.PID == p.PID && largest.Comm == p.Comm {
		return largest.Cmdline
	}
	return ""
}

func (t *processTable) has(pid int) bool {
	return slices.ContainsFunc(t.list, func(p event.ProcessUsage) bool { return p.PID == pid })
}

// likelyVictim is for the moment when a kill shows. It is the largest process, if that
// held most of the job's memory and is now dying.
func (t *processTable) likelyVictim(usage uint64) []event.Victim {
	if len(t.list) == 0 || mem.OrZero(t.list[0].AnonBytes) <= usage/2 {
		return nil
	}
	p := t.list[0]
	if _, dying := readProcess(p.PID); !dying {
		return nil
	}
	return []event.Victim{{Process: p.Process, RSSBytes: &p.RSSBytes, Footprint: p.Footprint}}
}

// groups adds the processes up by name.
func (t *processTable) groups() (groups []mem.Group) {
	places := map[string]int{}
	for _, p := range t.list {
		if _, seen := places[p.Comm]; !seen {
			places[p.Comm], groups = len(groups), append(groups, mem.Group{ProcessGroup: mem.ProcessGroup{Comm: p.Comm, Cgroup: p.Cgroup}})
		}
		g := &groups[places[p.Comm]]
		g.Count, g.Bytes = g.Count+1, g.Bytes+mem.OrZero(p.AnonBytes)+mem.OrZero(p.SwapBytes)
	}
	return groups
}

func readProcess(pid int) (p event.ProcessUsage, dying bool) {
	status := proc.ReadStatus("/proc", pid)
	return status.Usage(pid), status.Dying()
}
