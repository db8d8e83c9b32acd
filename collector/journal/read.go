package journal

import (
	"context"
	"encoding/json"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Read calls yield for each released event with a seq above after, in order.
// Events are shared between readers and must not be changed. A slow yield holds
// up nothing else.
//
// A run of missing seqs is yielded as one gap event with the last of them:
// slow_reader if they were pruned, journal if they were damaged or never
// stored. With after 0, what was pruned before the call is not reported.
//
// Read returns yield's or the context's error. It returns nil at the end: of
// what was released at the call or, with follow, of a closed journal.
func (j *Journal) Read(ctx context.Context, after uint64, follow bool, yield func(*event.Event) error) error {
	return j.read(ctx, after, follow, Sieve{}, yield)
}

func (j *Journal) read(ctx context.Context, after uint64, follow bool, sieve Sieve, yield func(*event.Event) error) error {
	// Asking once for what has expired is not falling behind.
	keepingUp := follow
	c := j.newCursor(after, func(e *event.Event) error {
		keepingUp = true
		if err := ctx.Err(); err != nil {
			return err
		}
		return yield(e)
	})
	c.sieve, c.cancelled = sieve, ctx.Err
	c.missing = func(gap *event.Event) error {
		if keepingUp && gap.Gap.Cause == event.GapSlowReader {
			j.countLost(event.GapSlowReader, gap.Gap.Lost)
		}
		return c.yield(gap)
	}
	for {
		j.mu.Lock()
		released, advanced, ended := j.released, j.advanced, j.closing && j.released == j.seq
		j.mu.Unlock()
		for c.wants(released) {
			j.step(c, released)
		}
		if c.err != nil || !follow || ended {
			return c.err
		}
		c.fromStart = false
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// JSON is json.Marshal for an event that Read yielded, without the work if the
// event is recent. The result is shared and must not be changed.
func (j *Journal) JSON(e *event.Event) ([]byte, error) {
	j.mu.Lock()
	b := j.memory.after(e.Seq - 1)
	j.mu.Unlock()
	if b != nil {
		if i := len(b.events) - 1 - int(b.last-e.Seq); i >= 0 && b.events[i] == e {
			return b.texts[i], nil
		}
	}
	return json.Marshal(e)
}

func (j *Journal) newCursor(after uint64, yield func(*event.Event) error) *cursor {
	c := newCursor(j.streamID, j.skipped, after, yield)
	c.blank.Node = j.options.Node
	return c
}

// step moves a cursor towards limit: by one batch if the next is in memory, or
// else through the disk up to where memory starts.
func (j *Journal) step(c *cursor, limit uint64) {
	j.mu.Lock()
	b, stored := j.memory.after(c.at), j.memory.storedSeq
	j.mu.Unlock()
	if b != nil && b.from <= c.at+1 {
		from := b.from
		for _, e := range b.events {
			c.deliver(from, e)
			from = e.Seq + 1
		}
		return
	}
	if b != nil {
		limit = min(limit, b.from-1)
	}
	// The disk has nothing beyond stored, and may be hung.
	if c.at < stored {
		_ = c.readSegments(j.home.dir, min(limit, stored))
	}
	c.gapTo(limit, event.GapJournal, time.Now())
}
