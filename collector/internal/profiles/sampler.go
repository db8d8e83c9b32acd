package profiles

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/symbols"
)

const (
	drainPause = 250 * time.Millisecond
	// maxAsked is how many requests are served at once.
	maxAsked = bpf.ChargeSlots - maxArmed
	// maxInspections bounds the threads that stuck processes can hold.
	maxInspections = 8
	// maxUnnamedProfiles may wait for their names, which are looked up one profile at a time.
	maxUnnamedProfiles = 4
	namingTime         = 45 * time.Second
	// attachPause follows a failure to attach.
	attachPause = time.Minute
)

var errStopping = errors.New("the daemon is stopping")

// Charges is bpf.Charges.
type Charges interface {
	Attach() error
	Detach()
	Arm(slot int, cgroupID uint64) error
	Drain(yield func(*bpf.Charge))
	CacheBytes(slot int) uint64
}

// Sampler keeps the stacks of the armed cgroups. Run's goroutine owns its state, and its methods are safe for concurrent use.
type Sampler struct {
	charges Charges
	resolve resolver
	procfs  string
	epoch   time.Time
	// wake is called when Finished has an event.
	wake func()

	commands chan func()
	stopped  chan struct{}
	// These three count places: for requests, for profiles of kills that lack their names, and for the one that is getting them.
	asked, unnamed, naming chan struct{}
	finished               chan *event.Event
	drops                  atomic.Uint64
	// hookErr is why the hook could not be attached the last time, and namesErr why frames get no names.
	hookErr, namesErr atomic.Pointer[error]

	// Only Run's goroutine uses the rest.
	ctx         context.Context
	wanted      []uint64
	targets     [bpf.ChargeSlots]*target
	attached    bool
	attachAfter time.Duration
	inspections int
}

// NewSampler returns a Sampler that does nothing until it is run.
func NewSampler(charges Charges, procfs string, wake func()) *Sampler {
	return &Sampler{
		charges: charges, resolve: symbols.Resolve, procfs: procfs, epoch: time.Now(), wake: wake,
		commands: make(chan func(), 64), stopped: make(chan struct{}), finished: make(chan *event.Event, maxUnnamedProfiles),
		asked: make(chan struct{}, maxAsked), unnamed: make(chan struct{}, maxUnnamedProfiles), naming: make(chan struct{}, 1),
	}
}

func (s *Sampler) now() time.Duration { return time.Since(s.epoch) }

// Run samples until ctx ends. With nothing armed, it has no hook in the kernel and no timer.
func (s *Sampler) Run(ctx context.Context) {
	defer close(s.stopped)
	s.ctx = ctx
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			for slot := range s.targets {
				s.free(slot)
			}
			s.charges.Detach()
			return
		case command := <-s.commands:
			command()
		case <-due:
			due = nil
			s.drain()
		}
		s.follow()
		if due == nil && s.attached {
			due = time.After(drainPause)
		} else if due == nil && len(s.wanted) > 0 {
			due = time.After(attachPause)
		}
	}
}

// CheckNames finds out whether frames can be named, for Cause.
func (s *Sampler) CheckNames(ctx context.Context) {
	var held [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0])
	if err == nil && held[0].Effective&(1<<unix.CAP_SYS_PTRACE) == 0 {
		err = errors.New("the files of other processes cannot be opened; grant CAP_SYS_PTRACE")
	} else {
		err = symbols.Check(ctx)
	}
	if err != nil {
		s.namesErr.Store(new(fmt.Errorf("frames will have no names: %w", err)))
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

// Drops counts the profiles of kills that were given up, because too many came at once.
func (s *Sampler) Drops() uint64 { return s.drops.Load() }

// Finished returns the next profile of a kill, or nil.
func (s *Sampler) Finished() *event.Event {
	select {
	case e := <-s.finished:
		return e
	default:
		return nil
	}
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

// Arm implements Recorder.
func (s *Sampler) Arm(cgroupIDs []uint64) bool {
	return offer(s.commands, func() { s.wanted = cgroupIDs })
}

func (s *Sampler) slotOf(cgroupID uint64) int {
	return slices.IndexFunc(s.targets[:], func(t *target) bool { return t != nil && !t.asked && t.cgroupID == cgroupID })
}

// follow makes the targets what is wanted, and detaches the hook if none is left.
func (s *Sampler) follow() {
	for slot, t := range s.targets {
		if t != nil && !t.asked && !slices.Contains(s.wanted, t.cgroupID) {
			s.free(slot)
		}
	}
	for _, id := range s.wanted {
		if s.slotOf(id) < 0 && s.now() >= s.attachAfter {
			// A failure shows in Cause.
			_, _ = s.occupy(id, false)
		}
	}
	if s.attached && s.targets == [bpf.ChargeSlots]*target{} {
		s.charges.Detach()
		s.attached = false
		debug.FreeOSMemory()
	}
}

// occupy starts to sample a cgroup in a free slot. The bounds on what is armed and asked for leave one.
func (s *Sampler) occupy(cgroupID uint64, asked bool) (slot int, err error) {
	// Samples of the slot's last cgroup must not pass for the new one's.
	s.drain()
	if !s.attached {
		err = s.charges.Attach()
		s.attached = err == nil
	}
	slot = slices.Index(s.targets[:], nil)
	if err == nil {
		err = s.charges.Arm(slot, cgroupID)
	}
	if err != nil {
		s.attachAfter = s.now() + attachPause
		s.hookErr.Store(&err)
		return 0, err
	}
	s.hookErr.Store(nil)
	s.targets[slot] = newTarget(cgroupID, asked, s.now())
	s.targets[slot].noteCache(s.now(), s.charges.CacheBytes(slot))
	return slot, nil
}

func (s *Sampler) free(slot int) {
	if t := s.targets[slot]; t != nil {
		// Should this fail, the slot's samples are ignored.
		_ = s.charges.Arm(slot, 0)
		t.close()
		s.targets[slot] = nil
	}
}

func (s *Sampler) drain() {
	if !s.attached {
		return
	}
	now := s.now()
	s.charges.Drain(func(charge *bpf.Charge) {
		for slot, t := range s.targets {
			// Memory that comes back from swap is not new.
			if t != nil && charge.Slots>>slot&1 != 0 && charge.Purpose != bpf.ForCache && charge.Purpose != bpf.ForSwapIn {
				t.record(charge, now)
			}
		}
	})
	for slot, t := range s.targets {
		if t == nil {
			continue
		}
		t.noteCache(now, s.charges.CacheBytes(slot))
		t.expire(now)
		for _, p := range t.processes {
			if s.inspections < maxInspections && p.needsInspection(now) {
				s.startInspection(p)
			}
		}
	}
}

func (s *Sampler) startInspection(p *process) {
	addresses := p.unnamed
	p.unnamed, p.urgent, p.inspecting = nil, false, true
	s.inspections++
	go func() {
		found := inspect(s.procfs, p.identity, addresses)
		unwanted := found.files
		s.do(func() {
			s.inspections--
			unwanted = p.learn(found, s.now())
		})
		closeFiles(unwanted)
	}()
}

// Report implements Recorder. The event comes out of Finished, unless the cgroup took no memory while it was armed.
func (s *Sampler) Report(cgroupID uint64, e *event.Event, dead []event.Victim) {
	if !offer(s.commands, func() { s.report(cgroupID, e, dead) }) {
		s.drops.Add(1)
	}
}

func (s *Sampler) report(cgroupID uint64, e *event.Event, dead []event.Victim) {
	slot := s.slotOf(cgroupID)
	if slot < 0 {
		return
	}
	s.drain()
	t, end := s.targets[slot], s.now()-max(0, time.Since(e.Time))
	defer t.forgetDead(dead)
	start := t.recentStart(end)
	if start >= end || len(t.after(start)) == 0 {
		return
	}
	if !offer(s.unnamed, struct{}{}) {
		s.drops.Add(1)
		return
	}
	d := t.draft(start, end)
	go func() {
		s.complete(s.ctx, d, e)
		select {
		case s.finished <- e:
			s.wake()
		case <-s.stopped:
		}
		<-s.unnamed
	}()
}

// complete fills in an event's profile. If ctx ends first, frames go without names.
func (s *Sampler) complete(ctx context.Context, d *draft, e *event.Event) {
	ctx, cancel := context.WithTimeout(ctx, namingTime)
	defer cancel()
	select {
	case s.naming <- struct{}{}:
		defer func() { <-s.naming }()
	case <-ctx.Done():
	}
	d.complete(ctx, s.resolve, e)
}

// Take samples a cgroup for a time, and completes the event with its profile.
func (s *Sampler) Take(ctx context.Context, cgroupID uint64, duration time.Duration, e *event.Event) error {
	if !offer(s.asked, struct{}{}) {
		return fmt.Errorf("%w: wait for one of the %d to end", event.ErrProfilerBusy, maxAsked)
	}
	defer func() { <-s.asked }()
	var slot int
	var err error
	if !s.do(func() { slot, err = s.occupy(cgroupID, true) }) {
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
	var d *draft
	if !s.do(func() {
		s.drain()
		d, e.Time = s.targets[slot].draft(s.targets[slot].since, s.now()), time.Now().UTC()
	}) {
		return errStopping
	}
	s.complete(ctx, d, e)
	return nil
}
