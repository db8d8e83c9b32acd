// Package notify sees kills and pressure without eBPF.
//
// The kernel's counters are the judge of how many kills there were and in which
// cgroups. The kernel log, where it can be read, adds names and causes. A kill
// that cannot be placed is not reported here: the collector finds it in the
// host's total and reports a gap.
//
// This package holds the listeners and does all the reading. Package oomlog
// parses the log, and the matcher puts the evidence together.
package notify

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// Options say which signals a Fallback stands in for.
type Options struct {
	Hierarchy *cgroupfs.Hierarchy
	Procfs    string
	Kills     bool
	Pressure  bool
	// KillsCause and PressureCause say why eBPF is not used, for the status.
	KillsCause, PressureCause error
	// Marks, if set, is eBPF on the mark_victim tracepoint. The Fallback polls it,
	// and reports the marked victims that the counters confirm. The caller closes it.
	Marks source.KillSource
}

// Fallback is the fallback source.
type Fallback struct {
	options   Options
	listeners *listeners
	// log is nil if kills are not watched, or if logErr says why it cannot be read.
	log     *kernelLog
	logErr  error
	matcher *Matcher
	// lostRecords counts the tracepoint records that its ring had no room for.
	lostRecords uint64
}

// New starts to watch. It fails only if kills are wanted and nothing counts them.
func New(options Options) (*Fallback, error) {
	l, err := newListeners(options)
	if err != nil {
		return nil, err
	}
	w := &Fallback{options: options, listeners: l}
	var start cgroupfs.HostEvents
	if options.Kills {
		// The log comes first: a kill between the two is then a line without a count, which is ignored.
		w.log, w.logErr = openKernelLog()
		start, err = options.Hierarchy.NodeEvents(options.Procfs)
	}
	if err == nil && w.log != nil {
		err = l.epoll.add(w.log.FD, unix.EPOLLIN, logTag)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	reader := &kernelReader{procfs: options.Procfs, listeners: l, log: w.log, tracepoint: options.Marks != nil}
	w.matcher = newMatcher(reader, newProcfs(options.Procfs, l), w.Role().Kills, start)
	if options.Hierarchy.Container {
		w.matcher.InContainer()
	}
	return w, nil
}

// Role implements source.Source.
func (w *Fallback) Role() source.Role {
	var role source.Role
	if w.options.Kills {
		role.Kills, role.Infers = event.SourceFallback, true
		if w.options.Marks != nil {
			role.Kills = event.SourceEBPF
		}
	}
	if w.options.Pressure {
		role.Pressure, role.PressureCounts = event.SourceFallback, event.FromEventfd
		if w.options.Hierarchy.Unified() {
			role.PressureCounts = event.FromPSI
		}
	}
	return role
}

// Files implements source.Source.
func (w *Fallback) Files() []*os.File {
	files := []*os.File{w.listeners.epoll.file}
	if w.options.Marks != nil {
		files = append(files, w.options.Marks.Files()...)
	}
	return files
}

// Track implements source.Source.
func (w *Fallback) Track(tracked source.Cgroup, fresh bool) {
	now := time.Now()
	c := w.listeners.track(tracked, fresh, now)
	if w.options.Kills {
		w.matcher.Track(tracked, c)
	}
	// No listener announces what happened before it was made.
	if fresh {
		w.read(c, now)
	}
}

// Forget implements source.Source.
func (w *Fallback) Forget(id uint64) {
	w.listeners.forget(id)
	w.matcher.Forget(id)
}

// Poll implements source.Source.
func (w *Fallback) Poll(now time.Time, tick bool) (seen []source.Observation, again time.Time) {
	read := func(c *cgroup) { w.read(c, now) }
	if w.listeners.dispatch(read, func() { w.matcher.ReadLog(now) }) {
		again = now
	}
	if tick {
		w.listeners.pollBatch(read, now)
	}
	seen = w.listeners.pressure.poll(now, tick)
	if w.options.Marks != nil {
		others, next := w.pollTracepoint(now, tick)
		seen, again = append(seen, others...), source.Sooner(again, next)
	}
	if w.options.Kills {
		kills, next := w.matcher.Poll(now, tick)
		seen, again = append(seen, kills...), source.Sooner(again, next)
	}
	return seen, again
}

// read goes through the matcher if there are kills to watch, since each reading gives only what is new.
func (w *Fallback) read(c *cgroup, now time.Time) {
	if w.options.Kills {
		w.matcher.ReadCgroup(c.ID, now)
	} else {
		c.Read()
	}
}

// pollTracepoint gives the marked victims to the matcher, and returns the other observations.
func (w *Fallback) pollTracepoint(now time.Time, tick bool) (others []source.Observation, again time.Time) {
	seen, again := w.options.Marks.Poll(now, tick)
	for _, observation := range seen {
		switch o := observation.(type) {
		case *source.Marked:
			w.matcher.AddMarked(o, now)
		case *source.Loss:
			// The counters still have these kills.
			w.lostRecords += o.Records
		default:
			others = append(others, o)
		}
	}
	return others, again
}

// Holding implements source.KillSource.
func (w *Fallback) Holding() bool { return w.matcher.Holding() }

// UnderWay implements source.KillSource.
func (w *Fallback) UnderWay() uint64 { return w.matcher.UnderWay() }

// Idle implements source.Source. Some of the counters wake nobody.
func (*Fallback) Idle() bool { return false }

// Crowded implements source.KillSource. The counters need no room.
func (*Fallback) Crowded() bool { return false }

// Missed implements source.KillSource. There is no hook to attach again.
func (*Fallback) Missed(uint64) {}

// Commit implements source.KillSource.
func (w *Fallback) Commit(cursor source.Cursor) {
	if w.options.Marks != nil {
		w.options.Marks.Commit(cursor)
	}
}

// Close implements source.Source.
func (w *Fallback) Close() {
	w.listeners.close()
	if w.log != nil {
		w.log.Close()
	}
}
