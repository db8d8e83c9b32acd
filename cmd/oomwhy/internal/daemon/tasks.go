package daemon

import (
	"context"
	"errors"
	"sync"
	"time"
)

// farewellTime is what a follower gets, at shutdown, to deliver the last events.
const farewellTime = 2 * time.Second

var errStopped = errors.New("stopped")

// tasks are the goroutines around the collector. They outlive it, so that the
// last events still reach their readers.
type tasks struct {
	// running ends when the daemon is told to stop, or a task fails.
	running context.Context
	fail    context.CancelCauseFunc
	told    context.Context

	lingering context.Context
	end       context.CancelFunc

	followers, others sync.WaitGroup
}

func newTasks(ctx context.Context) *tasks {
	t := &tasks{told: ctx}
	t.running, t.fail = context.WithCancelCause(ctx)
	t.lingering, t.end = context.WithCancel(context.WithoutCancel(ctx))
	return t
}

// start runs a task until the daemon ends. If the task fails, so does the daemon.
func (t *tasks) start(task func(context.Context) error) { t.run(&t.others, task) }

// follow is start for a task that ends by itself once the journal is closed.
func (t *tasks) follow(task func(context.Context) error) { t.run(&t.followers, task) }

func (t *tasks) run(group *sync.WaitGroup, task func(context.Context) error) {
	group.Go(func() {
		if err := task(t.lingering); err != nil && t.lingering.Err() == nil {
			t.fail(err)
		}
	})
}

// failure is why running ended, if not because the daemon was told to stop.
func (t *tasks) failure() error {
	select {
	case <-t.told.Done():
		return nil
	default:
		return context.Cause(t.running)
	}
}

func (t *tasks) finish(closeJournal func()) {
	t.fail(errStopped)
	closeJournal()
	waitBriefly(t.followers.Wait)
	t.end()
	// A follower that was cut short still has its cursor to store.
	waitBriefly(func() {
		t.followers.Wait()
		t.others.Wait()
	})
}

// waitBriefly gives up on what may be stuck in a write that nobody reads.
func waitBriefly(wait func()) {
	done := make(chan struct{})
	go func() {
		wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(farewellTime):
	}
}
