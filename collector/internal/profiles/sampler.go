package profiles

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/symbols"
)

const (
	drainPause = 250 * time.Millisecond
	// attachPause follows a failure to attach.
	attachPause = time.Minute
)

// chargeSource is the kernel's hook, which tests replace.
type chargeSource interface {
	Attach() error
	Detach()
	Arm(slot int, cgroupID uint64) error
	Drain(yield func(*bpf.Charge), released func(bpf.Release))
	MissedReleases() bool
	CacheBytes(slot int) uint64
	Maps() []int
	HandOver(handed bool)
}

// Sampler keeps the stacks of the armed cgroups. Run's goroutine owns its state, and its methods are safe for concurrent use.
type Sampler struct {
	charges chargeSource
	resolve resolver
	procfs  string
	epoch   time.Time
	// wake is called when Finished has an event.
	wake func()

	commands chan func()
	stopped  chan struct{}
	// These two count places: for requests, and for the one lookup of names that may run.
	asked, naming chan struct{}
	finished      chan *event.Event
	drops         atomic.Uint64
	// hookErr is why the hook could not be attached the last time, and namesErr why frames get no names.
	hookErr, namesErr atomic.Pointer[error]

	// Only Run's goroutine uses the rest.
	ctx         context.Context
	wanted      []uint64
	targets     [bpf.ChargeSlots]*target
	attached    bool
	attachAfter time.Duration
	inspections int
	// namingAfter is when lookups are within their share of the time again.
	namingAfter time.Duration
	unwinder    unwinder
}

// NewSampler returns a Sampler that does nothing until it is run.
func NewSampler(charges chargeSource, procfs string, options UnwinderOptions, wake func()) *Sampler {
	return &Sampler{
		charges: charges, resolve: symbols.Resolve, procfs: procfs, epoch: time.Now(), wake: wake, namingAfter: -namingBurst * namingShare,
		commands: make(chan func(), 64), stopped: make(chan struct{}), finished: make(chan *event.Event, maxFinished),
		asked: make(chan struct{}, maxAsked), naming: make(chan struct{}, 1), unwinder: unwinder{UnwinderOptions: options, dial: dialUnwinder},
	}
}

func (s *Sampler) now() time.Duration { return time.Since(s.epoch) }

// Run samples until ctx ends. With nothing armed and no unwinder, it has no hook in the kernel and no timer.
func (s *Sampler) Run(ctx context.Context) {
	defer close(s.stopped)
	s.ctx = ctx
	var due <-chan time.Time
	// draining tells the short pause from the long one that follows a failure to attach.
	draining := false
	for {
		select {
		case <-ctx.Done():
			for slot := range s.targets {
				s.free(slot)
			}
			s.hangUp()
			s.charges.Detach()
			return
		case command := <-s.commands:
			command()
		case <-due:
			due = nil
			s.drain()
		}
		s.follow()
		switch {
		case s.attached && (due == nil || !draining):
			due = time.After(drainPause)
		case due == nil && s.unwinder.conn != nil:
			due = time.After(idlePause)
		case due == nil && len(s.wanted) > 0:
			due = time.After(attachPause)
		}
		draining = s.attached
	}
}

// Cause says whether stacks can be sampled, and what is missing, if anything is.
func (s *Sampler) Cause() (sampling bool, cause error) {
	if err := s.hookErr.Load(); err != nil {
		return false, *err
	}
	if err := s.namesErr.Load(); err != nil {
		return true, *err
	}
	return true, nil
}

func offer[T any](to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	default:
		return false
	}
}

// do has Run's goroutine call a function, and waits for that. It returns false if Run ended first.
func (s *Sampler) do(command func()) bool {
	done := make(chan struct{})
	select {
	case s.commands <- func() { command(); close(done) }:
	case <-s.stopped:
	}
	select {
	case <-done:
		return true
	case <-s.stopped:
		return false
	}
}
