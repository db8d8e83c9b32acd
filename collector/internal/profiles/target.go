package profiles

import (
	"cmp"
	"errors"
	"maps"
	"os"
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
	window
	processes map[identity]*process
}

func newTarget(cgroupID uint64, asked bool, now time.Duration) *target {
	t := &target{cgroupID: cgroupID, asked: asked, window: window{since: now, most: maxRecentSamples}, processes: map[identity]*process{}}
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
	p.note(charge.Frames...)
	if len(charge.Frames) > 0 && p.mappings != nil && p.mappings.at(charge.Frames[0]) == nil {
		// The innermost address is always code, so the process has mapped more.
		p.pause = shortestPause
	}
	if charge.Link.Address != 0 {
		p.note(charge.Link.Address)
	}
	t.add(sample{stack{p, charge.Purpose, packFrames(charge.Frames), charge.Link}, now, charge.Bytes, charge.Faults, charge.TID, charge.Huge})
}

func (t *target) release(p *process) {
	delete(t.processes, p.identity)
	closeLater(p.release(errCrowded))
}

// closeLater does not wait, because closing a file can ask its filesystem.
func closeLater(files map[fileID]*os.File) {
	if len(files) > 0 {
		go closeFiles(files)
	}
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

func (t *target) close() {
	for _, p := range t.processes {
		t.release(p)
	}
}
