package profiles

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// maxAsked is how many requests are served at once.
const maxAsked = bpf.ChargeSlots - maxArmed

var errStopping = errors.New("the daemon is stopping")

// Take samples a cgroup for a time, and completes the event with its profile. At both ends of that time it calls held for the cgroup's split.
func (s *Sampler) Take(ctx context.Context, cgroupID uint64, duration time.Duration, e *event.Event, held func() mem.Split) error {
	if !offer(s.asked, struct{}{}) {
		return fmt.Errorf("%w: wait for one of the %d to end", event.ErrProfilerBusy, maxAsked)
	}
	defer func() { <-s.asked }()
	s.awaitUnwinder(ctx)
	var slot int
	var err error
	split := held()
	if !s.do(func() {
		if slot, err = s.occupy(cgroupID, true); err == nil {
			s.targets[slot].noteHolding(s.targets[slot].since, split)
		}
	}) {
		return errStopping
	}
	if err != nil {
		return fmt.Errorf("%w: %w", event.ErrNoProfiles, err)
	}
	defer s.do(func() { s.free(slot) })
	select {
	case <-time.After(duration):
	case <-s.stopped:
	case <-ctx.Done():
		return ctx.Err()
	}
	split = held()
	var t *target
	var end time.Duration
	if !s.do(func() {
		s.drain()
		t, end, e.Time = s.targets[slot], s.now(), time.Now().UTC()
		t.ended = true
		t.noteHolding(end, split)
	}) {
		return errStopping
	}
	s.awaitNames(ctx, t)
	if !s.do(func() { t.complete(e, t.since, ending{at: end, whyNotUnwound: s.whyNotUnwound(t.since)}) }) {
		return errStopping
	}
	return nil
}

// awaitNames lets the last samples of a request be looked up. It does not wait for a node that is short of memory.
func (s *Sampler) awaitNames(ctx context.Context, t *target) {
	ctx, cancel := context.WithTimeout(ctx, namingTime)
	defer cancel()
	for waiting := true; s.do(func() { waiting = t.awaitsNames() }) && waiting && !proc.FirstRead.Missing(s.procfs); {
		select {
		case <-time.After(drainPause):
		case <-ctx.Done():
			return
		}
	}
}
