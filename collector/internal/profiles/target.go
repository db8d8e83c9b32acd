package profiles

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
)

var errCrowded = errors.New("too many other processes took memory since")

// target is a cgroup that is being sampled.
type target struct {
	cgroupID uint64
	// asked says that it is for a request, and not for a kill to come.
	asked bool
	// ended says that the request's time is over, and that it only waits for names.
	ended bool
	window
	processes map[identity]*process
	names     names
	lookups   int
	// missedAt is the last time that a release may have gone unseen.
	missedAt time.Duration
	// faultBytes is the largestFault at the time of arming.
	faultBytes uint64
}

func newTarget(cgroupID uint64, asked bool, now time.Duration) *target {
	t := &target{cgroupID: cgroupID, asked: asked, window: window{since: now, most: maxRecentSamples}, processes: map[identity]*process{}, names: names{}, missedAt: -1}
	if asked {
		t.most = maxAskedSamples
	}
	return t
}

// record takes a sample. With unwinding, a better stack may follow it.
func (t *target) record(charge *bpf.Charge, now time.Duration, unwinding bool) {
	id := identity{charge.PIDs, charge.Started, charge.StackStart}
	p := t.processes[id]
	if p == nil {
		if len(t.processes) == maxProcesses {
			t.release(slices.MinFunc(slices.Collect(maps.Values(t.processes)), func(a, b *process) int { return cmp.Compare(a.sampledAt, b.sampledAt) }))
		}
		p = &process{identity: id}
		t.processes[id] = p
	}
	p.comm, p.sampledAt = charge.Comm, now
	for depth, address := range charge.Frames {
		t.names.note(p, callSite(depth, address), now)
	}
	if len(charge.Frames) > 0 && p.mappings != nil && p.mappings.at(charge.Frames[0]) == nil {
		// The innermost address is always code, so the process has mapped more.
		p.pause = min(p.pause, shortestPause)
	}
	if charge.Link.Address != 0 {
		t.names.note(p, callSite(1, charge.Link.Address), now)
	}
	s := sample{
		stack: stack{process: p, purpose: charge.Purpose, frames: packFrames(charge.Frames), link: charge.Link, inMallocHeap: charge.InMallocHeap},
		at:    now, bytes: charge.Bytes, faults: charge.Faults, thread: charge.TID, huge: charge.Huge,
	}
	s.onCollectorThread = hasAnyPrefix(charge.ThreadComm, javaCollectorThreads)
	if charge.Purpose == bpf.ForHeap {
		s.page = page{space: charge.Space, address: charge.Address}
	}
	if unwinding && !t.names.isGo(p, charge.Frames) {
		s.id = charge.ID
	}
	t.add(s)
}

func (t *target) release(p *process) {
	delete(t.processes, p.identity)
	p.release(errCrowded)
}

// awaitsNames says that an inspection is under way, or that one is due for addresses that were never tried.
func (t *target) awaitsNames() bool {
	for _, p := range t.processes {
		if p.inspecting || p.urgent {
			return true
		}
	}
	return false
}

// expire drops what no profile will reach back to.
func (t *target) expire(now time.Duration) {
	if t.asked {
		return
	}
	until := now - longestWindow
	if count, _ := t.countAfter(now - 2*shortestWindow); count >= 2*enoughSamples {
		until = now - 2*shortestWindow
	}
	t.forgetUntil(until)
	t.names.forgetUntil(t.since)
	for _, p := range t.processes {
		if p.sampledAt <= t.since {
			t.release(p)
		}
	}
}

// forgetDead keeps a victim's stacks out of the profile of the next kill.
func (t *target) forgetDead(dead []event.Victim) {
	t.samples = slices.DeleteFunc(t.samples, func(s sample) bool { return s.process.isAmong(dead) })
	for _, p := range t.processes {
		if p.isAmong(dead) {
			t.release(p)
		}
	}
}

func (t *target) releaseAll() {
	for _, p := range t.processes {
		t.release(p)
	}
}
