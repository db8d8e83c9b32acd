package notify

import (
	"iter"
	"maps"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
)

// This file puts the fallback's evidence together into kills. It reads no
// clock and does no I/O: it is told the time, and asks a Reader for the rest.
//
// The host's oom_kill total says how many kills there were, and the cgroups'
// counters say where. The kernel log and the tracepoint add names and causes.
// These arrive in any order, so evidence is held until no more has come for a moment.

const (
	// quietTime without new evidence means that the counters and the log tell of the same kills.
	quietTime = 100 * time.Millisecond
	// groupQuietTime is longer, since a group kill is many lines with pauses between.
	groupQuietTime = 300 * time.Millisecond
	// longestHold ends the wait in a storm, which is never quiet.
	longestHold = time.Second
	// evidenceLifetime is how long a piece of evidence can explain a kill.
	evidenceLifetime = 2500 * time.Millisecond
	// hostInterval is how often the host's total is read when a kill might wake nobody.
	hostInterval = 200 * time.Millisecond
	// oomInterval replaces it after a v1 OOM eventfd, which fires before the kill.
	oomInterval = 20 * time.Millisecond
)

// Reader reads the kernel's evidence as it is now.
type Reader interface {
	// Host reads the host's totals.
	Host() (cgroupfs.HostEvents, error)
	// Log yields the lines that the kernel has logged since the last call.
	Log() iter.Seq[LogLine]
	// ChargedTo returns the id of the tracked cgroup that a path's memory is
	// charged to: an ancestor, if the path has no memory controller. It is 0 for a path that is gone.
	ChargedTo(path string) uint64
	// Scan offers the cgroups whose kills wake nobody until read returns false, and says how long that took.
	Scan(read func(id uint64) bool) time.Duration
	// AnnouncesKills says that every kill wakes the caller, so that the host's total needs no fast polling.
	AnnouncesKills() bool
}

// Processes adds what /proc still knows of the processes in a kill.
type Processes interface {
	// Inspect fills in the chosen victim, its cgroup, the trigger and the cgroups of the largest tasks.
	Inspect(d *oomlog.Decision)
	// FindMain works out whether a victim was its cgroup's main process.
	FindMain(victim *event.Victim, cgroupID uint64, killed time.Time)
}

// Matcher holds the evidence of the kills that are not yet reported.
type Matcher struct {
	reader    Reader
	processes Processes
	source    event.Source

	cgroups map[uint64]*countedCgroup
	host    hostTotal
	counted countedKills
	log     loggedKills
	marked  markedVictims
	// signalled holds the v1 cgroups whose OOM eventfd fired, and when. A kill there may follow.
	signalled map[*countedCgroup]time.Time
	// usedDomains are the cgroups whose OOMs have explained a kill in this round of matching.
	usedDomains map[*countedCgroup]struct{}
	// rootOnHost is the host's path of the root of a node that is a container, once that is known.
	rootOnHost string

	evidenceAt, polledAt, nextScan time.Time
	observations                   []source.Observation
}

// newMatcher makes a Matcher whose kills name that source. Kills that the host has already counted are not reported.
func newMatcher(reader Reader, processes Processes, name event.Source, start cgroupfs.HostEvents) *Matcher {
	return &Matcher{
		reader: reader, processes: processes, source: name, host: hostTotal{last: start},
		cgroups: map[uint64]*countedCgroup{}, counted: countedKills{}, signalled: map[*countedCgroup]time.Time{}, usedDomains: map[*countedCgroup]struct{}{},
	}
}

// Poll returns the kills whose evidence is complete, and when to poll again, as source.Source does.
func (m *Matcher) Poll(now time.Time, tick bool) (seen []source.Observation, again time.Time) {
	interval := m.hostInterval()
	if tick || m.evidenceAt.After(m.host.readAt) || (interval > 0 && now.Sub(m.host.readAt) >= interval) {
		m.readHost(now)
		m.locate(now)
	}
	if m.hasUnmatched() {
		m.match(now)
	}
	m.expire(now)
	m.polledAt = now
	if m.host.unlocated > 0 || m.hasUnmatched() {
		again = now.Add(quietTime / 2)
	}
	if interval := m.hostInterval(); interval > 0 {
		again = source.Sooner(again, m.host.readAt.Add(interval))
	}
	seen, m.observations = m.observations, nil
	return seen, again
}

// Holding says whether there is evidence of a kill that has not been reported.
func (m *Matcher) Holding() bool { return len(m.host.unreported) > 0 || m.hasUnmatched() }

// Status is how the Matcher is doing.
type Status struct {
	// HostErr is why the host's total could not be read, without which no kill is reported.
	HostErr error
	// DroppedDecisions and DroppedMarked count the log's decisions and the marked victims that did not fit.
	DroppedDecisions, DroppedMarked uint64
}

// Status says how the Matcher is doing.
func (m *Matcher) Status() Status { return Status{m.host.err, m.log.dropped, m.marked.dropped} }

func (m *Matcher) hasUnmatched() bool { return len(m.counted)+len(m.log.held) > 0 }

func (m *Matcher) expire(now time.Time) {
	if m.UnderWay() > 0 {
		return
	}
	old := func(at time.Time) bool { return now.Sub(at) > evidenceLifetime }
	// After a stall of the daemon, old evidence is kept until what is held has been
	// matched. It still goes in the end, in case of a storm that never pauses.
	useless := func(at time.Time) bool {
		return old(at) && (!m.hasUnmatched() || m.evidenceAt.Sub(at) >= 4*evidenceLifetime)
	}
	m.host.expire(useless)
	m.marked.expire(useless)
	maps.DeleteFunc(m.signalled, func(c *countedCgroup, at time.Time) bool { return c.removed || old(at) })
}
