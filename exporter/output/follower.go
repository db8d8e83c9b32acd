// Package output is what every output shares. A Follower carries the journal's
// events to one output, and stores how far it has come, so that the next run of
// the daemon goes on from there. Lines prints them, a Receiver posts them over
// HTTP, and Retry is the one loop that tries again.
//
// Delivery is at least once. The cursor is stored after the events that it
// covers were delivered, so a crash can repeat the last few, and an orderly stop
// repeats none. An output with no cursor for this stream starts from now.
package output

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
)

// At a stop, a delivery in flight and the last write of the cursor each get
// this long. Either may be stuck in a system call that nothing interrupts.
const stopPatience = 500 * time.Millisecond

// Stream is the journal.
type Stream interface {
	StreamID() string
	// Read yields the events above after, in order. With follow it returns nil
	// only when the stream is closed and everything has been yielded.
	Read(ctx context.Context, after uint64, follow bool, yield func(*event.Event) error) error
}

// Output is where events go.
type Output interface {
	// Deliver may block. After an error it gets the same event again, so it must
	// return nil for an event that it gives up on.
	Deliver(ctx context.Context, e *event.Event) error
}

// Queue is an Output that only takes events in Deliver, and sends them later.
// The cursor stays before the first one that is still waiting.
type Queue interface {
	Output
	// Waiting returns the lowest seq that is taken and not yet sent, or 0.
	Waiting() uint64
	// Progress receives after Waiting has changed through a send.
	Progress() <-chan struct{}
}

// Gatherer is a Queue that holds some events back on purpose, to send them together.
type Gatherer interface {
	Queue
	// Overdue counts the events that are taken and should have been sent by now.
	Overdue() uint64
}

// FollowerOptions configure a Follower.
type FollowerOptions struct {
	// Name tells the output's cursor file from the others.
	Name string
	// Dir is the state directory. The follower never makes it.
	Dir    string
	Stream Stream
	Output Output
	// Now is the last seq of the daemon's earlier runs.
	Now uint64
	Log zerolog.Logger
}

// Follower feeds one output. It is safe for concurrent use.
type Follower struct {
	options FollowerOptions
	cursor  cursorStore
	// delivered is the last seq that Deliver took, and moved says that it has changed.
	delivered atomic.Uint64
	moved     chan struct{}

	failures           atomic.Uint64
	outputErr, diskErr trouble
}

// NewFollower returns a Follower that does nothing until Run.
func NewFollower(options FollowerOptions) *Follower {
	options.Log = options.Log.With().Str("output", options.Name).Logger()
	f := &Follower{options: options, cursor: newCursorFile(options.Dir, options.Name), moved: make(chan struct{}, 1)}
	// Until the cursor is read, the events of earlier runs must not count as a backlog.
	f.delivered.Store(options.Now)
	return f
}

// Failures counts the events whose first delivery failed.
func (f *Follower) Failures() uint64 { return f.failures.Load() }

// Err returns the present trouble with the output or its cursor, or nil.
func (f *Follower) Err() error { return cmp.Or(f.outputErr.get(), f.diskErr.get()) }

// Backlog counts the events that the output has yet to send, of a stream that ends at last.
func (f *Follower) Backlog(last uint64) uint64 {
	if gatherer, ok := f.options.Output.(Gatherer); ok {
		return last - min(last, f.delivered.Load()) + gatherer.Overdue()
	}
	return last - min(last, f.position())
}

// Run delivers events until the stream is closed or ctx ends, and then returns
// within a second, even if the output or the disk hangs. Call it once.
func (f *Follower) Run(ctx context.Context) error {
	after, writable := f.start()
	f.delivered.Store(after)

	stop, stored := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stored)
		if writable {
			f.storeCursor(stop)
		}
	}()
	defer waitBriefly(stored)
	defer close(stop)

	var err error
	read := make(chan struct{})
	go func() {
		defer close(read)
		err = f.options.Stream.Read(ctx, after, true, func(e *event.Event) error { return f.deliver(ctx, e) })
	}()
	select {
	case <-read:
		return err
	case <-ctx.Done():
		waitBriefly(read)
		return ctx.Err()
	}
}

func waitBriefly(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(stopPatience):
	}
}

func (f *Follower) deliver(ctx context.Context, e *event.Event) error {
	if err := f.deliverUntilTaken(ctx, e); err != nil {
		return err
	}
	f.delivered.Store(e.Seq)
	select {
	case f.moved <- struct{}{}:
	default:
	}
	return nil
}

// deliverUntilTaken fails only when ctx ends. Later events wait in the journal meanwhile.
func (f *Follower) deliverUntilTaken(ctx context.Context, e *event.Event) error {
	return Retry(ctx, deliveryBackoff, func() error {
		err := f.options.Output.Deliver(ctx, e)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if f.outputErr.set(err) {
			f.failures.Add(1)
			f.options.Log.Warn().Err(err).Msg("cannot deliver events; they wait in the journal and are tried again")
		}
		return err
	})
}

// trouble is an error that lasts until the next success.
type trouble struct{ err atomic.Pointer[error] }

// set reports whether err begins a trouble.
func (t *trouble) set(err error) (begins bool) {
	if err == nil {
		t.err.Store(nil)
		return false
	}
	return t.err.Swap(&err) == nil
}

func (t *trouble) get() error {
	if err := t.err.Load(); err != nil {
		return *err
	}
	return nil
}
