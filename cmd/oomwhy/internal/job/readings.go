package job

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// recent is how long before a kill its shortage may have shown. The kernel
// prints its report between the two, perhaps to a slow console.
const recent = 5 * time.Second

// readings is what the counters have said so far. It does no I/O.
type readings struct {
	last reading
	// ranOut is the highest count of each level, and ranOutAt when it last rose.
	ranOut   []uint64
	ranOutAt []time.Time
	// stalledAt is when the host last reclaimed in earnest, and strangerAt when
	// it last counted a kill that was not the job's.
	stalledAt, strangerAt time.Time
	// usage is the best figure for the time between the last two readings.
	usage *uint64
	// highest is the greatest usage read.
	highest *uint64
	killed  bool
}

func newReadings(first reading) *readings {
	return &readings{last: first, ranOut: first.ranOut, ranOutAt: make([]time.Time, len(first.ranOut))}
}

// add takes the next reading. Once the job is killed, the evidence stands.
func (e *readings) add(r reading) {
	if e.killed {
		return
	}
	for level, count := range r.ranOut {
		if count > e.ranOut[level] {
			e.ranOut[level], e.ranOutAt[level] = count, r.at
		}
	}
	if r.stalls > e.last.stalls {
		e.stalledAt = r.at
	}
	e.usage, e.highest = greatest(e.last.usage, r.usage), greatest(e.highest, r.usage)
	if r.peak != nil && e.last.peak != nil && *r.peak > *e.last.peak {
		// Only a peak that has just been set says anything about now.
		e.usage = r.peak
	}
	before := e.last
	e.last = r
	e.killed = r.kills > 0 || (r.inner > before.inner && slices.ContainsFunc(e.ranOutAt, e.isRecent))
	if !e.killed && r.nodeKills > before.nodeKills {
		e.strangerAt = r.at
	}
}

// diedOfKill is for a command that ended with SIGKILL's status. A kill below the
// job is forgotten with its cgroup, but one for the job's own limit was the job's.
func (e *readings) diedOfKill() {
	if e.isRecent(e.ranOutAt[0]) && !e.strangerAt.Before(e.ranOutAt[0]) {
		e.killed = true
	}
}

func (e *readings) isRecent(t time.Time) bool { return !t.IsZero() && e.last.at.Sub(t) <= recent }

// cause says what ran out, and for a limit at which level. seesAll means that
// no ancestor is hidden and that the job may use every NUMA node.
func (e *readings) cause(seesAll bool) (mem.Cause, int) {
	levels := make([]source.LimitLevel, len(e.ranOutAt))
	for i, at := range e.ranOutAt {
		levels[i].OOMAt = at
	}
	return source.WhoseLimit(source.LimitEvidence{
		Levels: levels, Since: e.last.at.Add(-recent), OtherKillAt: e.strangerAt,
		// SysRq-f kills without any reclaim.
		HostPossible: seesAll && e.isRecent(e.stalledAt),
	})
}

// greatest takes nil as unknown.
func greatest(a, b *uint64) *uint64 {
	if a == nil || (b != nil && *b > *a) {
		return b
	}
	return a
}
