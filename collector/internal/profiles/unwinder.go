package profiles

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/proc"
	"github.com/oomwhy/oomwhy/internal/unwind"
)

const (
	// unwinderHold is how long the unwinder outlasts its last use, since a workload that was killed is usually started again.
	unwinderHold = 2 * time.Minute
	idlePause    = 5 * time.Second
	// unwinderRoom is what the node must have available for it to be started. The shipped unit caps it at that.
	unwinderRoom = 256 << 20
	startTime    = 5 * time.Minute
	// After a failure it is left alone for a time that doubles, since the same workload would end it again.
	shortestRetry, longestRetry = time.Minute, time.Hour
	// requestWait is how long a request waits for it. With namingTime, that must fit in the socket's patience.
	requestWait = 15 * time.Second
	// maxWaitingStacks holds the stacks of several drains.
	maxWaitingStacks = 512
)

// UnwinderOptions say where oomwhy-unwinder listens, and what to tell the user if it does not.
type UnwinderOptions struct {
	Socket string
	Absent error
}

// unwinderConn is an unwind.Conn, which tests replace.
type unwinderConn interface {
	Receive() (*unwind.Stack, error)
	Close() error
}

func dialUnwinder(socket string, maps []int) (unwinderConn, error) {
	return unwind.Dial(socket, bpf.ChargesVersion(), maps)
}

// unwinder is the Sampler's side of oomwhy-unwinder, which lives as long as the connection to it.
type unwinder struct {
	UnwinderOptions
	dial func(socket string, maps []int) (unwinderConn, error)
	// status is nil until it is first needed. Any goroutine may read it.
	status atomic.Pointer[event.UnwinderStatus]

	conn    unwinderConn
	stacks  chan *unwind.Stack
	running bool
	// since is when it was dialled or, if it is running, when it became ready.
	since, neededAt      time.Duration
	dialAfter, lastRetry time.Duration
	cause                string
}

// Prepare implements Recorder. If the Sampler is too busy to hear it, it is said again.
func (s *Sampler) Prepare() { offer(s.commands, s.needUnwinder) }

// Unwinder says what the unwinder is doing.
func (s *Sampler) Unwinder() *event.UnwinderStatus {
	u, status := &s.unwinder, event.UnwinderStatus{State: event.UnwinderIdle}
	if last := u.status.Load(); last != nil {
		status = *last
	}
	if status.State == event.UnwinderIdle && !unwind.IsAt(u.Socket) {
		status = event.UnwinderStatus{State: event.UnwinderAbsent, Cause: u.Absent.Error()}
	}
	return &status
}

func (u *unwinder) publish() {
	status := &event.UnwinderStatus{State: event.UnwinderIdle, Cause: u.cause}
	if u.running {
		status.State = event.UnwinderRunning
	} else if u.conn != nil {
		status.State = event.UnwinderStarting
	}
	u.status.Store(status)
}

// needUnwinder starts it, or keeps it running.
func (s *Sampler) needUnwinder() {
	u, now := &s.unwinder, s.now()
	u.neededAt = now
	if u.conn != nil || now < u.dialAfter {
		return
	}
	u.dialAfter = now + time.Second
	if !unwind.IsAt(u.Socket) {
		return
	}
	defer u.publish()
	if node, err := proc.Meminfo(s.procfs); err == nil && node.MemAvailableBytes != nil && *node.MemAvailableBytes < unwinderRoom {
		u.cause = fmt.Sprintf("it was not started at %s, because the node had less than %s available", clock(), event.FormatBytes(unwinderRoom))
		return
	}
	conn, err := u.dial(u.Socket, s.charges.Maps())
	if err != nil {
		s.unwinderFailed(err)
		return
	}
	u.conn, u.stacks, u.since = conn, make(chan *unwind.Stack, maxWaitingStacks), now
	go s.listen(conn, u.stacks)
}

// listen reads a connection to its end. A stack that finds no room leaves its sample as the frame pointers gave it.
func (s *Sampler) listen(conn unwinderConn, stacks chan<- *unwind.Stack) {
	for {
		stack, err := conn.Receive()
		if stack != nil {
			offer(stacks, stack)
			continue
		}
		heard := s.do(func() {
			switch u := &s.unwinder; {
			case u.conn != conn:
			case err != nil:
				s.unwinderFailed(err)
			case !u.running:
				s.drain()
				s.charges.HandOver(true)
				u.running, u.since, u.cause = true, s.now(), ""
				u.publish()
			}
		})
		if !heard || err != nil {
			return
		}
	}
}

func (u *unwinder) takeStacks() (stacks []*unwind.Stack) {
	for range len(u.stacks) {
		stacks = append(stacks, <-u.stacks)
	}
	return stacks
}

// clock dates a cause, which stays in the status until an unwinder runs.
func clock() string { return time.Now().UTC().Format(time.DateTime + " UTC") }

func (s *Sampler) unwinderFailed(err error) {
	u := &s.unwinder
	u.lastRetry = min(max(2*u.lastRetry, shortestRetry), longestRetry)
	u.dialAfter = s.now() + u.lastRetry
	u.cause = fmt.Sprintf("it failed at %s: %v", clock(), err)
	s.hangUp()
}

// checkUnwinder ends one that does not start, or that is no longer needed. A node that is short of memory gets it back sooner.
func (s *Sampler) checkUnwinder() {
	switch u, now := &s.unwinder, s.now(); {
	case u.conn == nil:
	case !u.running && now-u.since > startTime:
		s.unwinderFailed(errors.New("it did not answer"))
	case now-u.neededAt > unwinderHold, now-u.neededAt >= idlePause && proc.Reread.Missing(s.procfs):
		if u.running {
			u.lastRetry = 0
		}
		s.hangUp()
	}
}

// hangUp takes the sampling back.
func (s *Sampler) hangUp() {
	u := &s.unwinder
	if u.conn != nil {
		s.charges.HandOver(false)
		s.drain()
		_ = u.conn.Close()
	}
	u.conn, u.stacks, u.running = nil, nil, false
	u.publish()
}

// awaitUnwinder starts it, and gives it a while.
func (s *Sampler) awaitUnwinder(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestWait)
	defer cancel()
	for s.do(s.needUnwinder) && s.Unwinder().State == event.UnwinderStarting {
		select {
		case <-time.After(drainPause):
		case <-ctx.Done():
			return
		}
	}
}

// whyNotUnwound is the note for stacks since that time that lack what the unwinder gives.
func (s *Sampler) whyNotUnwound(start time.Duration) string {
	const missing = "Callers or a script's functions are missing"
	switch status := s.Unwinder(); {
	case status.State == event.UnwinderStarting, status.State == event.UnwinderRunning && s.unwinder.since > start:
		return missing + ", because the unwinder was still starting."
	case status.Cause != "":
		return missing + " without the unwinder: " + status.Cause + "."
	}
	return missing + ": the unwinder had not yet read their program, or cannot."
}
