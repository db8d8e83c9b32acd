// Package notify sees kills and pressure without eBPF.
//
// The kernel's counters are the judge of how many kills there were and in which
// cgroups. The kernel log, where it can be read, adds names and causes. A kill
// that cannot be placed is not reported here: the collector finds it in the
// host's total and reports a gap.
package notify

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// Options say which signals a Watcher stands in for.
type Options struct {
	Hierarchy *cgroupfs.Hierarchy
	Procfs    string
	Kills     bool
	Pressure  bool
	// KillsCause and PressureCause say why eBPF is not used, for the status.
	KillsCause, PressureCause error
	// Marks, if set, is eBPF on the mark_victim tracepoint. The Watcher polls
	// it, and reports those of its marks that the counters confirm. The caller closes it.
	Marks source.KillSource
}

// Watcher is the fallback source.
type Watcher struct {
	options Options
	epoll   *epoll
	cgroups map[uint64]*cgroup
	// polled is a queue of the cgroups that lack a listener.
	polled      []*cgroup
	polledCause error
	// descriptors is how many more may be spent on listeners.
	descriptors int
	seen        []source.Observation

	log    *kernelLog
	logErr error
	witness
	reclaiming map[*cgroup]struct{}
	psiErr     error
}

// Tags of descriptors in the epoll. A cgroup's is its id, and id 0 is the log.
const (
	logTag      = 0
	pressureBit = 1 << 63
)

// spareDescriptors are left for clients, the journal and reading files.
const spareDescriptors = 256

// New starts to watch. It fails only if kills are wanted and nothing counts them.
func New(options Options) (*Watcher, error) {
	w := &Watcher{options: options, cgroups: map[uint64]*cgroup{}, reclaiming: map[*cgroup]struct{}{}}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return nil, fmt.Errorf("read the descriptor limit: %w", err)
	}
	w.descriptors = int(min(limit.Cur, 1<<30)) - spareDescriptors
	if options.Hierarchy.Unified() {
		w.psiErr = CheckPSI(options.Procfs)
	}
	if options.Kills {
		// The log first: a kill between the two is then a line without a count, which is ignored.
		w.log, w.logErr = openKernelLog()
		if err := w.start(options.Procfs); err != nil {
			w.closeLog()
			return nil, err
		}
	}
	var err error
	if w.epoll, err = newEpoll(); err == nil && w.log != nil {
		err = w.epoll.add(w.log.fd, unix.EPOLLIN, logTag)
	}
	if err != nil {
		w.closeLog()
		return nil, err
	}
	return w, nil
}

// Files implements source.Source.
func (w *Watcher) Files() []*os.File {
	files := []*os.File{w.epoll.file}
	if w.options.Marks != nil {
		files = append(files, w.options.Marks.Files()...)
	}
	return files
}

// Poll implements source.Source.
func (w *Watcher) Poll(now time.Time, tick bool) (seen []source.Observation, again time.Time) {
	if w.epoll.ready(func(tag uint64) { w.dispatch(tag, now) }) {
		again = now
	}
	if tick {
		w.pollUnheard(now)
		w.countPressure(now)
	}
	if w.options.Marks != nil {
		again = source.Sooner(again, w.pollMarks(now, tick))
	}
	if w.options.Kills {
		again = source.Sooner(again, w.pollKills(now, tick))
	}
	seen, w.seen = w.seen, nil
	return seen, again
}

func (w *Watcher) dispatch(tag uint64, now time.Time) {
	switch c := w.cgroups[tag&^pressureBit]; {
	case tag == logTag:
		w.readLog(now)
	case c == nil:
	case tag&pressureBit != 0:
		w.reclaiming[c] = struct{}{}
	default:
		w.read(c, now)
	}
}

// Commit implements source.KillSource.
func (w *Watcher) Commit(cursor source.Cursor) {
	if w.options.Marks != nil {
		w.options.Marks.Commit(cursor)
	}
}

// Status implements source.Source.
func (w *Watcher) Status() source.Status {
	status := source.Status{Drops: map[string]uint64{}}
	if w.options.Marks != nil {
		status = w.options.Marks.Status()
		status.Drops["marks"] = w.lostMarks
	}
	if w.options.Kills {
		w.addKillStatus(&status)
	}
	if w.options.Pressure {
		w.addPressureStatus(&status)
	}
	if len(w.polled) > 0 {
		status.Warnings = append(status.Warnings, fmt.Sprintf("polling the counters of %d cgroups: %s", len(w.polled), source.OneLine(w.polledCause)))
	}
	return status
}

func (w *Watcher) addKillStatus(status *source.Status) {
	signal := event.SourceStatus{Signal: event.SignalOOMKill, Source: event.SourceFallback, Cause: source.OneLine(w.options.KillsCause)}
	switch {
	case len(w.polled) > 0:
		signal.Detail = "polling"
	case w.options.Hierarchy.Unified():
		signal.Detail = "memory.events"
	default:
		signal.Detail = "eventfd"
	}
	if w.log != nil {
		signal.Detail += " and the kernel log"
		status.Drops["kernel_log"] = w.log.overruns + w.parser.dropped
	} else {
		status.Warnings = append(status.Warnings, "without the kernel log, victims may have no names: "+source.OneLine(w.logErr))
	}
	if w.options.Marks == nil {
		status.Signals = append(status.Signals, signal)
	}
	kills := &status.Signals[0]
	if kills.Up = w.hostErr == nil; !kills.Up {
		kills.Cause = source.OneLine(errors.Join(w.hostErr, w.options.KillsCause))
	}
}

// Close implements source.Source.
func (w *Watcher) Close() {
	for _, c := range w.cgroups {
		w.release(c)
	}
	w.closeLog()
	_ = w.epoll.file.Close()
}

func (w *Watcher) closeLog() {
	if w.log != nil {
		w.log.close()
	}
}

// Role implements source.Described.
func (w *Watcher) Role() source.Role {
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
