package lookup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/exporter/api"
)

// All is the Query.Last that sets no bound.
const All = -1

// Query says which events Tail yields.
type Query struct {
	pick.Filter
	After uint64
	// Last keeps only so many of the past events that match.
	Last int
	// Follow goes on with new events until the context ends.
	Follow bool
}

// Tail yields the events that q asks for, in order and once each. A gap that the
// filter hides goes to h.Notice, since what is missing might have matched.
func (h *Finder) Tail(ctx context.Context, q Query, yield func(*event.Event) error) error {
	filtered := func(e *event.Event) error {
		if q.Match(e) {
			return yield(e)
		}
		if e.Gap != nil && q.InPeriod(e) {
			h.Notice(pick.HiddenGap(e))
		}
		return nil
	}
	s, err := h.open(ctx)
	if q.Follow && s.down != nil && errors.Is(err, fs.ErrNotExist) {
		return h.followDaemon(ctx, q.After, filtered) // No daemon has run yet.
	}
	if q.Follow && errors.Is(s.down, api.ErrNoDaemon) && errors.Is(err, fs.ErrPermission) {
		h.Notice("only root may read the journal; waiting for the daemon")
		h.awaitDaemon(ctx)
		return h.Tail(ctx, q, yield)
	}
	if err != nil {
		return err
	}
	after := q.After
	s.sieve = sieveOf(&q.Filter)
	if q.Last != All {
		after, err = s.startOfLast(ctx, q.Last, after, q.Match)
		if err != nil {
			return err
		}
	}
	if q.Follow {
		return s.follow(ctx, after, filtered)
	}
	if q.After > s.last {
		h.Notice(fmt.Sprintf("the latest seq is %d, which is below --after", s.last))
	}
	return s.read(ctx, after, filtered)
}

func (s stream) follow(ctx context.Context, after uint64, yield func(*event.Event) error) error {
	if s.down == nil && s.sieve.IsZero() {
		return s.followDaemon(ctx, after, yield)
	}
	if s.down == nil {
		// Following has no sieve. It takes up wherever this read ends, also if the daemon stops meanwhile.
		var failed error
		err := s.read(ctx, after, func(e *event.Event) error {
			after, failed = e.Seq, yield(e)
			return failed
		})
		if failed != nil {
			return failed
		}
		if err == nil {
			after = max(after, s.last)
		}
		return s.followDaemon(ctx, after, yield)
	}
	whole := s
	whole.sieve = journal.Sieve{}
	latest, err := whole.first(ctx, max(s.last, 1)-1)
	if err != nil {
		return err
	}
	if err := s.read(ctx, after, yield); err != nil {
		return err
	}
	after = max(after, s.last)
	s.Notice("waiting for the daemon")
	if id := s.awaitDaemon(ctx); id != "" && latest != nil && id != latest.StreamID {
		s.Notice("the daemon has another state directory, and so another stream: starting from its first event")
		after = 0
	}
	return s.followDaemon(ctx, after, yield)
}

func (h *Finder) followDaemon(ctx context.Context, after uint64, yield func(*event.Event) error) error {
	return h.Client.Follow(ctx, after, yield, h.Notice)
}

// awaitDaemon returns the daemon's stream id once something listens, or "" on
// any other failure, which the next request will report.
func (h *Finder) awaitDaemon(ctx context.Context) string {
	for {
		id, _, err := h.Client.Head(ctx)
		if !errors.Is(err, api.ErrNoDaemon) {
			return id
		}
		select {
		case <-ctx.Done():
			return ""
		case <-time.After(250 * time.Millisecond):
		}
	}
}
