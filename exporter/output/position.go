package output

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// storeRetry is the pause after a write of the cursor has failed.
const storeRetry = time.Second

// start returns the seq to go on after, and whether the cursor may be overwritten.
func (f *Follower) start() (after uint64, writable bool) {
	stored, err := f.cursor.load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, errNewerFormat):
		f.diskErr.set(err)
		f.options.Log.Warn().Err(err).Msg("starting from now, and storing no cursor")
		return f.options.Now, false
	case err != nil:
		f.options.Log.Warn().Err(err).Msg("cannot read the cursor; starting from now")
	case stored.StreamID == f.options.Stream.StreamID():
		// A cursor beyond the journal's end would hide this run's first events.
		return min(stored.Seq, f.options.Now), true
	}
	return f.options.Now, true
}

// position is the seq up to which the output needs no event again.
func (f *Follower) position() uint64 {
	// Read first: an event that a queue takes between the two reads must not be covered.
	seq := f.delivered.Load()
	if queue, ok := f.options.Output.(Queue); ok {
		if waiting := queue.Waiting(); waiting != 0 {
			return min(seq, waiting-1)
		}
	}
	return seq
}

// storeCursor writes the position now, whenever it moves, and once more after
// stop. It has a goroutine of its own, so that the disk never delays a delivery.
func (f *Follower) storeCursor(stop <-chan struct{}) {
	var progress <-chan struct{}
	if queue, ok := f.options.Output.(Queue); ok {
		progress = queue.Progress()
	}
	// Even with no move, since the state directory may have been replaced.
	defer f.storePosition()
	for {
		moved, sent := f.moved, progress
		var retry <-chan time.Time
		if !f.storePosition() {
			moved, sent, retry = nil, nil, time.After(storeRetry)
		}
		select {
		case <-stop:
			return
		case <-moved:
		case <-sent:
		case <-retry:
		}
	}
}

func (f *Follower) storePosition() (ok bool) {
	err := f.cursor.store(cursor{StreamID: f.options.Stream.StreamID(), Seq: f.position()})
	if err != nil {
		err = fmt.Errorf("store the cursor: %w", err)
	}
	if f.diskErr.set(err) {
		f.options.Log.Warn().Err(err).Msg("events are still delivered, but a restart may repeat or skip some")
	}
	return err == nil
}
