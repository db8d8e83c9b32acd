package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// errEnough stops a cursor whose consumer wants no more.
var errEnough = errors.New("enough events")

// cursor is one reader's place. It hands on each seq once, in order, as an
// event or within a gap.
type cursor struct {
	// at is the last seq accounted for.
	at uint64
	// fromStart passes in silence over what was pruned before the reader came.
	fromStart bool
	// blank has the fields that every made-up gap shares.
	blank event.Event
	// skipped is the seq at which the latest skip ended.
	skipped        uint64
	yield, missing func(*event.Event) error
	sieve          Sieve
	// cancelled is asked before each segment, since a sieve may yield nothing for long.
	cancelled func() error
	// err is the consumer's. Nothing is handed on after it.
	err error
}

func newCursor(streamID string, skipped, after uint64, yield func(*event.Event) error) *cursor {
	return &cursor{
		at: after, fromStart: after == 0, skipped: skipped, yield: yield, missing: yield, cancelled: func() error { return nil },
		blank: event.Event{Schema: event.Schema, StreamID: streamID, Kind: event.KindGap},
	}
}

// wants says whether there is more to hand on up to limit.
func (c *cursor) wants(limit uint64) bool { return c.at < limit && c.err == nil }

// deliver hands on an event that accounts for the seqs from from to its own.
func (c *cursor) deliver(from uint64, e *event.Event) {
	if e.Seq <= c.at {
		return
	}
	c.gapTo(from-1, event.GapJournal, e.Time)
	if c.err == nil {
		c.at, c.fromStart = e.Seq, false
		c.err = c.yield(e)
	}
}

// pass accounts for an event that the sieve stopped, and reports any gap before it.
func (c *cursor) pass(rec *record) {
	if rec.Seq-1 > c.at {
		c.gapTo(rec.Seq-1, event.GapJournal, rec.stoppedAt)
	}
	c.at, c.fromStart = max(c.at, rec.Seq), false
}

// gapTo reports every seq up to seq that is not yet accounted for.
func (c *cursor) gapTo(seq uint64, cause event.GapCause, at time.Time) {
	if seq <= c.at || c.err != nil {
		return
	}
	gap := c.blank
	gap.Seq, gap.Time, gap.Gap = seq, at.UTC(), &event.Gap{Cause: cause, Lost: seq - c.at}
	if c.at < c.skipped && c.skipped <= seq {
		// Most of these seqs were never events.
		gap.Gap.Lost = 0
	}
	c.at, c.fromStart = seq, false
	c.err = c.missing(&gap)
}

// readSegments hands on the stored events up to limit. Its error is the disk's.
func (c *cursor) readSegments(dir string, limit uint64) error {
	for c.wants(limit) {
		firsts, err := listSegments(dir)
		if err != nil || len(firsts) == 0 {
			return err
		}
		pruned := min(firsts[0]-1, limit)
		if c.fromStart {
			c.at = max(c.at, pruned)
		}
		c.gapTo(pruned, event.GapSlowReader, time.Now())
		// A segment that has gone since the listing was pruned: look again.
		if err := c.readEach(dir, segmentsFrom(firsts, c.at+1), limit); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (c *cursor) readEach(dir string, firsts []uint64, limit uint64) error {
	for i, first := range firsts {
		c.err = cmp.Or(c.err, c.cancelled())
		if first > limit || !c.wants(limit) {
			break
		}
		if i+1 < len(firsts) && c.sieve.predates(segmentPath(dir, first)) {
			c.at = max(c.at, min(firsts[i+1]-1, limit))
			continue
		}
		err := scanFile(segmentPath(dir, first), &scanner{from: c.at + 1, sieve: c.sieve}, func(rec *record) bool {
			switch {
			case rec.Seq > limit:
			case rec.Event != nil:
				c.deliver(rec.first(), rec.Event)
			case !rec.stoppedAt.IsZero():
				c.pass(rec)
			}
			return rec.Seq < limit && c.err == nil
		})
		if err != nil && !isTransient(err) {
			return err
		}
	}
	return nil
}

// first returns the first seq that the record accounts for.
func (r *record) first() uint64 {
	if r.From != 0 {
		return r.From
	}
	return r.Seq
}
