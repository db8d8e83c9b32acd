package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// SearchDir is Journal.Search for another process. It takes no lock and works
// whether or not a daemon has the journal open. If dir holds no journal, the
// error wraps fs.ErrNotExist.
func SearchDir(ctx context.Context, dir string, after uint64, sieve Sieve, yield func(*event.Event) error) error {
	found, err := find(dir)
	if err != nil {
		return err
	}
	// The state was read before the segments are, so a running daemon's progress
	// cannot look like a gap.
	c := newCursor(found.streamID, found.state.Skipped, after, yield)
	c.sieve, c.cancelled = sieve, ctx.Err
	if err := c.readSegments(dir, math.MaxUint64); err != nil {
		return readError(dir, err)
	}
	c.gapTo(found.state.High, event.GapJournal, time.Now())
	return c.err
}

// LastSeq returns the last seq in the journal in dir, or 0 if there has been no
// event. Its errors are those of SearchDir.
func LastSeq(dir string) (uint64, error) {
	found, err := find(dir)
	if err != nil {
		return 0, err
	}
	return max(found.ending().seq, found.state.High), nil
}

// find surveys a directory that must hold a journal. The state is never nil.
func find(dir string) (survey, error) {
	found, err := surveyDir(dir)
	if err == nil && found.state == nil {
		found.state = &state{}
		if len(found.segments) == 0 {
			err = fs.ErrNotExist
		}
	}
	if err != nil {
		return found, readError(dir, err)
	}
	return found, nil
}

func readError(dir string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("no journal in %s (%w): start `oomwhy run`, or give the state directory that it uses", dir, fs.ErrNotExist)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("read the journal in %s: %w: run as root", dir, fs.ErrPermission)
	}
	return fmt.Errorf("read the journal: %w", err)
}
