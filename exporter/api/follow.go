package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = time.Second
)

var errNewStream = errors.New("the stream changed")

// Follow yields every event whose seq is above after, once, until ctx ends or
// yield fails. It waits for a daemon that is absent and reconnects across
// restarts; if the daemon comes back with another stream, it starts from that
// stream's first event. It says these things through notice, which may be nil.
// ErrPermission ends it only if it has never connected.
func (c *Client) Follow(ctx context.Context, after uint64, yield func(*event.Event) error, notice func(string)) error {
	if notice == nil {
		notice = func(string) {}
	}
	f := follower{client: c, after: after, yield: yield, notice: notice, pause: firstPause}
	for {
		err := f.read(ctx)
		switch {
		case errors.Is(err, errNewStream):
			continue
		case f.hopeless(err):
			return err
		case !f.waiting:
			f.waiting = true
			notice(err.Error() + "; waiting for the daemon")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(f.pause):
			f.pause = min(2*f.pause, longestPause)
		}
	}
}

// follower is the place in the stream, kept from one connection to the next.
type follower struct {
	client *Client
	yield  func(*event.Event) error
	notice func(string)

	streamID    string
	after       uint64
	connected   bool // at least once
	waiting     bool
	yieldFailed bool
	pause       time.Duration
}

// read follows one connection until it fails.
func (f *follower) read(ctx context.Context) error {
	reply, err := f.client.request(ctx, http.MethodGet, eventsTarget(f.after, true))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	streamID, lastSeq, err := f.client.readHead(reply.Header)
	if err != nil {
		return err
	}
	if err := f.resume(streamID, lastSeq); err != nil {
		return err
	}
	return f.client.readEvents(ctx, reply.Body, true, f.deliver)
}

func (f *follower) resume(streamID string, lastSeq uint64) error {
	changed := f.connected && streamID != f.streamID
	waited := f.waiting
	f.streamID, f.connected, f.waiting = streamID, true, false
	switch {
	case changed:
		f.after = 0
		f.notice("the daemon has a new state directory, and so a new stream: starting from its first event")
		return errNewStream
	case f.after > lastSeq:
		f.notice(fmt.Sprintf("the daemon's latest seq is %d: nothing is shown until it passes %d", lastSeq, f.after))
	case waited:
		f.notice(fmt.Sprintf("connected: going on after seq %d", f.after))
	}
	return nil
}

func (f *follower) deliver(e *event.Event) error {
	f.after, f.pause = e.Seq, firstPause
	err := f.yield(e)
	f.yieldFailed = err != nil
	return err
}

func (f *follower) hopeless(err error) bool {
	// A restarting daemon's socket is root's for a moment before it is the group's.
	denied := errors.Is(err, ErrPermission) && !f.connected
	return denied || f.yieldFailed || !errors.As(err, new(transientError))
}
