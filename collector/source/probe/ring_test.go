package probe

import (
	"slices"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/source"
)

// recordOf is a record of that pid, at as many seconds of uptime.
func recordOf(pid int) *bpf.Record {
	return &bpf.Record{Kind: bpf.OOM, Uptime: time.Duration(pid) * time.Second, Visits: 1, Victims: []bpf.Task{{PID: pid}}}
}

func ringOf(id uint32, pids ...int) *hosttest.Ring {
	ring := &hosttest.Ring{Number: id}
	for _, pid := range pids {
		ring.Submit(recordOf(pid))
	}
	return ring
}

// run is a Reader with a clock, and what it has reported.
type run struct {
	*RingReader
	now    time.Time
	pids   []int
	cursor source.Cursor
}

func start(cursor source.Cursor, lastUptime time.Duration, rings ...Ring) *run {
	return &run{RingReader: ResumeReader(rings, cursor, lastUptime, func() time.Duration { return time.Hour }), now: time.Now()}
}

// poll polls once, and moves the clock to when the Reader wants the next.
func (r *run) poll() (more bool) {
	seen, again := r.Poll(r.now, true)
	for _, observation := range seen {
		switch o := observation.(type) {
		case *source.Kill:
			r.pids = append(r.pids, o.Victims[0].PID)
		case *source.Progress:
			r.cursor = o.Cursor
		}
	}
	if !again.IsZero() {
		r.now = again
	}
	return !again.IsZero()
}

func (r *run) expect(t *testing.T, pids ...int) {
	t.Helper()
	for more := true; more; {
		more = r.poll()
	}
	if !slices.Equal(r.pids, pids) {
		t.Errorf("the kills are %v, want %v", r.pids, pids)
	}
}

func TestReadingResumesAtTheCursor(t *testing.T) {
	start(source.Cursor{Ring: 2, Offset: 1}, 0, ringOf(1, 1, 2), ringOf(2, 3, 4)).expect(t, 4)
}

func TestAKillInBothRingsIsReportedOnce(t *testing.T) {
	start(source.Cursor{}, 0, ringOf(1, 1, 2), ringOf(2, 2, 3)).expect(t, 1, 2, 3)
}

func TestAKillWhileTheOldProgramsDetachIsReportedOnce(t *testing.T) {
	old, fresh := ringOf(1, 1), ringOf(2)
	r := start(source.Cursor{}, 0, old, fresh)
	r.poll()
	// The old program has run, and the new one is about to.
	old.Submit(recordOf(2))
	r.poll()
	fresh.Submit(recordOf(2))
	r.expect(t, 1, 2)
}

func TestWhatAnUnpinnedRunReportedStaysSkippedAfterACrash(t *testing.T) {
	ring := ringOf(1)
	for pid := 1; pid <= 3*recordsPerPoll; pid++ {
		ring.Submit(recordOf(pid))
	}
	last := 3 * recordsPerPoll
	first := start(source.Cursor{Ring: 9}, time.Duration(last-1)*time.Second, ring)
	first.poll()
	second := start(first.cursor, time.Hour, ring)
	second.pids = first.pids
	second.expect(t, last)
}

func TestAnUndecodableRecordCostsOnlyItself(t *testing.T) {
	ring := ringOf(1, 1)
	ring.Submit(nil)
	ring.Submit(recordOf(2))
	r := start(source.Cursor{}, 0, ring)
	r.expect(t, 1, 2)
	if r.Undecodable != 1 {
		t.Errorf("%d records are counted as undecodable", r.Undecodable)
	}
}
