package notify

import (
	"maps"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/source"
)

const (
	// quietTime without news means that counters and log tell of the same kills.
	quietTime = 100 * time.Millisecond
	// groupQuietTime is longer, since a group kill is many lines with pauses between.
	groupQuietTime = 300 * time.Millisecond
	// longestHold ends the wait in a storm, which is never quiet.
	longestHold = time.Second
	// freshTime is how long evidence counts for.
	freshTime = 2500 * time.Millisecond
	// hostInterval is how often the host's total is read when no kill announces itself.
	hostInterval = 200 * time.Millisecond
	// expectInterval replaces it after a v1 OOM eventfd, which fires before the kill.
	expectInterval = 20 * time.Millisecond
)

// witness is the evidence of kills that are not yet reported.
type witness struct {
	parser logParser
	// credits are rises of cgroups' oom_kill counters.
	credits map[*cgroup]*credit
	marks   []*source.Marked
	// suspects are v1 cgroups whose eventfd fired, and when.
	suspects map[*cgroup]time.Time
	// budget is the rises of the host's total that no report has used. It is what
	// keeps a kill from being reported twice, whatever else goes wrong.
	budget []rise
	// unlocated is the host's rise less the cgroups'.
	unlocated int64

	host             cgroupfs.HostEvents
	hostErr          error
	hostAt, shortAt  time.Time
	newsAt, nextScan time.Time
	polledAt         time.Time
	usedDomains      []*cgroup
	lostMarks        uint64
	procs            procfs
}

func (w *witness) start(procfsDir string) (err error) {
	w.credits, w.suspects, w.procs = map[*cgroup]*credit{}, map[*cgroup]time.Time{}, newProcfs(procfsDir)
	w.host, err = cgroupfs.ReadHostEvents(procfsDir)
	return err
}

// Holding implements source.KillSource.
func (w *Watcher) Holding() bool {
	return len(w.budget)+len(w.credits)+len(w.parser.decisions) > 0
}

func (w *Watcher) expectKill(c *cgroup, now time.Time) { w.suspects[c] = now }

// readLog looks each victim up at once, while it may still be in /proc and its cgroup still there.
func (w *Watcher) readLog(now time.Time) {
	before := w.parser.lines
	if w.log.read(&w.parser, now); w.parser.lines == before {
		return
	}
	w.newsAt = now
	for _, d := range w.parser.decisions {
		if !d.inspected && !d.reported {
			d.inspected, d.killed = true, w.loggedAt(d.stamp, now)
			w.procs.inspect(d, w.options.Hierarchy.Unified())
			if c := w.readPath(d.cgroup, now); c != nil {
				d.cgroup = c.Path
			}
		}
	}
}

// loggedAt dates a line that is read now. The log's clock drifts from the others,
// so it is asked only after a stall, and only to place the line within that stall.
func (w *Watcher) loggedAt(stamp time.Duration, now time.Time) time.Time {
	stall := now.Sub(w.polledAt)
	if w.polledAt.IsZero() || stall < freshTime {
		return now
	}
	var monotonic unix.Timespec
	// It cannot fail for this clock.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &monotonic)
	return now.Add(-min(max(time.Duration(monotonic.Nano())-stamp, 0), stall))
}

// readPath reads and returns the tracked cgroup that a path's memory is charged
// to: an ancestor, if the path has no memory controller. It is nil for a path that is gone.
func (w *Watcher) readPath(cgroupPath string, now time.Time) *cgroup {
	if cgroupPath == "" {
		return nil
	}
	found, err := w.options.Hierarchy.Lookup(cgroupPath)
	if c := w.cgroups[found.ID]; c != nil {
		w.read(c, now)
		return c
	}
	if err != nil || found.Path == "/" {
		return nil
	}
	if has, err := found.HasMemoryController(); err == nil && !has {
		return w.readPath(path.Dir(found.Path), now)
	}
	return nil
}

func (w *Watcher) pollKills(now time.Time, tick bool) (again time.Time) {
	interval := w.hostInterval()
	if tick || w.newsAt.After(w.hostAt) || (interval > 0 && now.Sub(w.hostAt) >= interval) {
		w.readHost(now)
		w.locate(now)
	}
	if len(w.credits)+len(w.parser.decisions) > 0 {
		w.settle(now)
	}
	w.expire(now)
	w.polledAt = now
	if w.unlocated > 0 || len(w.credits)+len(w.parser.decisions) > 0 {
		again = now.Add(quietTime / 2)
	}
	if interval = w.hostInterval(); interval > 0 {
		again = source.Sooner(again, w.hostAt.Add(interval))
	}
	return again
}

func (w *Watcher) expire(now time.Time) {
	stale := func(at time.Time) bool { return now.Sub(at) > freshTime }
	if w.unlocated <= 0 {
		w.budget = slices.DeleteFunc(w.budget, func(r rise) bool { return stale(r.at) && !w.mayExplain(r.at) })
	}
	w.marks = slices.DeleteFunc(w.marks, func(m *source.Marked) bool { return stale(m.Kill.Time) && !w.mayExplain(m.Kill.Time) })
	maps.DeleteFunc(w.suspects, func(c *cgroup, at time.Time) bool { return c.removed || stale(at) })
}

// mayExplain keeps old evidence through a stall of the daemon, until what is
// held has been weighed. It lets go in the end, for a storm that never pauses.
func (w *Watcher) mayExplain(at time.Time) bool {
	return len(w.credits)+len(w.parser.decisions) > 0 && w.newsAt.Sub(at) < 4*freshTime
}
