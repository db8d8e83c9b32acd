package profiles

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// maxFinished is how many profiles may wait for the collector's loop.
const maxFinished = 16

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
	t.complete(e, start, ending{end, dead, s.whyNotUnwound(start)})
	if !offer(s.finished, e) {
		s.drops.Add(1)
	}
	s.wake()
}

// Finished returns the next profile of a kill, or nil.
func (s *Sampler) Finished() *event.Event {
	select {
	case e := <-s.finished:
		return e
	default:
		return nil
	}
}

// Drops counts the profiles of kills that were given up, because too many came at once.
func (s *Sampler) Drops() uint64 { return s.drops.Load() }
