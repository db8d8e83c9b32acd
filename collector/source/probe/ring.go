package probe

import (
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/source"
)

// This file turns the records of the eBPF kill ring into observations, each
// once, across restarts of the daemon and replacements of the ring.

const (
	// recordsPerPoll keeps the loop answering while a backlog is read.
	recordsPerPoll = 64
	// signalPause is how long a userspace killer may pause between the processes of one kill.
	signalPause = 250 * time.Millisecond
)

// Ring is the part of bpf.Ring that reads.
type Ring interface {
	ID() uint32
	Start() uint64
	End() uint64
	Read(at uint64) (record *bpf.Record, next uint64, err error)
	Losses() (bpf.Losses, error)
}

// RingReader reads the present ring, after any that it replaced. It frees nothing.
type RingReader struct {
	uptime clock
	// unread holds the ring being read, and those after it.
	unread []Ring
	// cursor is past all that was reported; next is also past the signals that are held.
	cursor, reported source.Cursor
	next             uint64
	// skipUntil is the uptime up to which a run that did not read these rings has reported.
	skipUntil time.Duration
	overlap   overlap

	// signals gathers those of one killer until signalsEnd.
	signals    *source.Signalled
	signalsEnd time.Duration

	// Root is the id of the node's root cgroup if the node is a container, and otherwise 0.
	Root uint64
	// Undecodable counts the records that made no sense.
	Undecodable uint64
	// Err is why the ring's losses cannot be read.
	Err error
}

// Add appends a ring that replaces the ones so far.
func (r *RingReader) Add(ring Ring) { r.unread = append(r.unread, ring) }

func (r *RingReader) replaced() bool { return len(r.unread) > 1 }

// enter starts on the first of the unread rings.
func (r *RingReader) enter() {
	r.cursor = source.Cursor{Ring: r.unread[0].ID(), Offset: r.unread[0].Start()}
	r.next, r.overlap = r.cursor.Offset, overlap{}
}

// Poll is source.Source's.
func (r *RingReader) Poll(now time.Time, tick bool) (seen []source.Observation, again time.Time) {
	seen, more := r.read(now)
	if wait := r.signalsEnd - r.uptime(); r.signals != nil && wait > 0 && !r.replaced() {
		again = now.Add(wait)
	} else if !more {
		seen = r.endSignals(seen)
	}
	if r.signals == nil {
		r.cursor.Offset = r.next
	}
	if !more && (tick || r.replaced()) {
		seen = r.losses(seen)
	}
	if !more && r.replaced() {
		r.unread, more = r.unread[1:], true
		r.enter()
	}
	if r.cursor != r.reported {
		r.reported = r.cursor
		seen = append(seen, &source.Progress{Cursor: r.cursor})
	}
	if more {
		again = now
		if r.overlap.settlesAt.After(now) {
			again = r.overlap.settlesAt
		}
	}
	return seen, again
}

func (r *RingReader) read(now time.Time) (seen []source.Observation, more bool) {
	ring := r.unread[0]
	for range recordsPerPoll {
		if r.replaced() && r.next < ring.End() && !r.overlap.settled(r.next, r.unread, now) {
			return seen, true
		}
		record, next, err := ring.Read(r.next)
		switch {
		case err != nil:
			r.Undecodable++
		case record == nil:
			return seen, false
		case record.Uptime <= r.skipUntil, r.overlap.inLaterRing(record), !enterNode(record, r.Root):
		case r.signals != nil && record.Kind == bpf.Signal && record.Uptime <= r.signalsEnd && joins(r.signals, record):
			r.signals.Victims = append(r.signals.Victims, r.uptime.victimOf(&record.Victims[0]))
			r.signalsEnd = record.Uptime + signalPause
		default:
			seen, r.cursor.Offset = r.endSignals(seen), r.next
			if record.Kind == bpf.Signal {
				r.signals, r.signalsEnd = r.uptime.signalledOf(record), record.Uptime+signalPause
			} else {
				seen = append(seen, r.uptime.observationOf(record))
			}
		}
		r.next = next
	}
	return seen, true
}

func (r *RingReader) endSignals(seen []source.Observation) []source.Observation {
	if r.signals != nil {
		seen, r.signals = append(seen, r.signals), nil
	}
	return seen
}

func (r *RingReader) losses(seen []source.Observation) []source.Observation {
	lost, err := r.unread[0].Losses()
	r.Err = err
	if err != nil || lost.Records <= r.cursor.LostRecords {
		return seen
	}
	loss := &source.Loss{Records: lost.Records - r.cursor.LostRecords, Visits: lost.Visits - r.cursor.LostVisits}
	r.cursor.LostRecords, r.cursor.LostVisits = lost.Records, lost.Visits
	return append(seen, loss)
}

// Holding is source.KillSource's.
func (r *RingReader) Holding() bool {
	return r.replaced() || r.signals != nil || r.next < r.unread[0].End()
}
