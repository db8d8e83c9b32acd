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
}

func newTarget(cgroupID uint64, asked bool, now time.Duration) *target {
	t := &target{cgroupID: cgroupID, asked: asked, window: window{since: now, most: maxRecentSamples}, processes: map[identity]*process{}, names: names{}}
	if asked {
		t.most = maxAskedSamples
	}
	return t
}

func (t *target) record(charge *bpf.Charge, now time.Duration) {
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
	t.add(sample{stack{p, charge.Purpose, packFrames(charge.Frames), charge.Link}, now, charge.Bytes, charge.Faults, charge.TID, charge.Huge})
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
	if len(t.after(now-2*shortestWindow)) >= 2*enoughSamples {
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
	isDead := func(p *process) bool {
		return slices.ContainsFunc(dead, func(v event.Victim) bool { return v.PID == p.pid() })
	}
	t.samples = slices.DeleteFunc(t.samples, func(s sample) bool { return isDead(s.process) })
	for _, p := range t.processes {
		if isDead(p) {
			t.release(p)
		}
	}
}

func (t *target) releaseAll() {
	for _, p := range t.processes {
		t.release(p)
	}
}
