package output

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run is one run of a daemon: its journal, its output and the follower between
// them. It lives in a synctest bubble, and each method returns once all is quiet.
type run struct {
	*Follower
	t      *testing.T
	cancel context.CancelFunc
	ended  chan error

	mu     sync.Mutex
	last   uint64
	grew   chan struct{}
	closed bool
	got    []uint64
	// refusal is what Deliver answers, and hang is where it blocks first.
	refusal error
	hang    chan struct{}
}

// epoch is when synctest's clock starts. The event with seq n happened n minutes later.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// begin starts a run whose journal ends at last. Each change is made before the follower runs.
func begin(t *testing.T, dir string, last uint64, changes ...func(*run)) *run {
	r := &run{t: t, last: last, grew: make(chan struct{}), ended: make(chan error, 1)}
	r.Follower = NewFollower(FollowerOptions{Name: "test", Dir: dir, Stream: r, Output: r, Now: last})
	for _, change := range changes {
		change(r)
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(t.Context())
	go func() { r.ended <- r.Run(ctx) }()
	synctest.Wait()
	return r
}

func (r *run) StreamID() string { return "a" }

func (r *run) Read(ctx context.Context, after uint64, _ bool, yield func(*event.Event) error) error {
	for {
		r.mu.Lock()
		last, grew, closed := r.last, r.grew, r.closed
		r.mu.Unlock()
		for ; after < last; after++ {
			if err := yield(&event.Event{Seq: after + 1, Time: epoch.Add(time.Duration(after+1) * time.Minute)}); err != nil {
				return err
			}
		}
		if closed {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-grew:
		}
	}
}

func (r *run) Deliver(_ context.Context, e *event.Event) error {
	r.mu.Lock()
	hang := r.hang
	r.mu.Unlock()
	if hang != nil {
		<-hang
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusal == nil {
		r.got = append(r.got, e.Seq)
	}
	return r.refusal
}

func (r *run) change(change func()) {
	r.mu.Lock()
	change()
	close(r.grew)
	r.grew = make(chan struct{})
	r.mu.Unlock()
	synctest.Wait()
}

func (r *run) add(count uint64) { r.change(func() { r.last += count }) }

// stop is an orderly stop, with so many events stored at the last moment.
func (r *run) stop(count uint64) {
	r.t.Helper()
	r.change(func() { r.last, r.closed = r.last+count, true })
	must(r.t, <-r.ended)
}

func (r *run) expect(want ...uint64) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if fmt.Sprint(r.got) != fmt.Sprint(want) {
		r.t.Errorf("delivered %v, want %v", r.got, want)
	}
}

// forever returns a channel that blocks until the test is over.
func forever(t *testing.T) chan struct{} {
	hang := make(chan struct{})
	t.Cleanup(func() { close(hang) })
	return hang
}

func inBubble(t *testing.T, test func(t *testing.T, dir string)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) { test(t, dir) })
}
