// Package lookup finds past events: at the daemon if it answers, else in its journal, or in a saved log.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/exporter/api"
)

// Finder says where events are kept.
type Finder struct {
	Client   *api.Client
	StateDir string
	// Notice is told what the user should know and is no event. It is not escaped.
	Notice func(string)
	// Within is the period in which Find looks for the latest event. Only its times count.
	Within pick.Filter
}

// stream is the events that had happened when it was opened.
type stream struct {
	*Finder
	last uint64
	// sieve says what a read may leave out.
	sieve journal.Sieve
	// down is why the daemon is not the source, or nil when it is.
	down error
	// noJournal says that the daemon is down and has left none.
	noJournal bool
}

// errEnough ends a read early.
var errEnough = errors.New("enough events")

// open returns a stream even with an error, so that its caller can see s.down.
func (h *Finder) open(ctx context.Context) (s stream, err error) {
	s.Finder = h
	_, s.last, err = h.Client.Head(ctx)
	if err == nil || ctx.Err() != nil || errors.Is(err, api.ErrPermission) {
		return s, err
	}
	s.down = err
	s.last, err = journal.LastSeq(h.StateDir)
	if err != nil {
		s.noJournal = errors.Is(err, fs.ErrNotExist)
		return s, fmt.Errorf("%w; %w", s.down, err)
	}
	why := s.down.Error()
	if errors.Is(s.down, api.ErrNoDaemon) {
		why = "the daemon is not running"
	}
	h.Notice(why + "; reading the journal in " + h.StateDir)
	return s, nil
}

// read yields the events above after, in order, until yield returns an error.
// errEnough is not passed on.
func (s stream) read(ctx context.Context, after uint64, yield func(*event.Event) error) error {
	var stopped error
	step := func(e *event.Event) error {
		stopped = ctx.Err()
		if stopped == nil && e.Seq > s.last {
			stopped = errEnough
		}
		if stopped == nil {
			after, stopped = e.Seq, yield(e)
		}
		return stopped
	}
	for after < s.last {
		from := after
		err := s.readOnce(ctx, from, step)
		if errors.Is(err, errEnough) {
			return nil
		}
		// The daemon cuts off a reader that pauses, as one behind a pager does,
		// so a read that got somewhere is taken up again.
		if err == nil || stopped != nil || after == from {
			return err
		}
	}
	return nil
}

func (s stream) readOnce(ctx context.Context, after uint64, yield func(*event.Event) error) error {
	if s.down != nil {
		return journal.SearchDir(ctx, s.StateDir, after, s.sieve, yield)
	}
	return s.Client.Search(ctx, after, s.sieve, yield)
}

// first returns the first event above after, or nil.
func (s stream) first(ctx context.Context, after uint64) (first *event.Event, err error) {
	err = s.read(ctx, after, func(e *event.Event) error {
		first = e
		return errEnough
	})
	return first, err
}
