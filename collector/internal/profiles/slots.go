package profiles

import (
	"os"
	"runtime/debug"
	"slices"

	"github.com/oomwhy/oomwhy/bpf"
)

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
	if s.attached {
		s.needUnwinder()
	}
	s.checkUnwinder()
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
	s.targets[slot].faultBytes = largestFault(os.DirFS(hugePageSettings), uint64(os.Getpagesize()))
	s.targets[slot].noteCache(s.now(), s.charges.CacheBytes(slot))
	return slot, nil
}

func (s *Sampler) free(slot int) {
	if t := s.targets[slot]; t != nil {
		// Should this fail, the slot's samples are ignored.
		_ = s.charges.Arm(slot, 0)
		t.releaseAll()
		s.targets[slot] = nil
	}
}

func (s *Sampler) drain() {
	if !s.attached {
		return
	}
	// Each of these stacks left the kernel after its sample, so the ring has that by now.
	now, stacks := s.now(), s.unwinder.takeStacks()
	s.charges.Drain(func(charge *bpf.Charge) {
		for slot, t := range s.targets {
			// Memory that comes back from swap is not new.
			if t != nil && !t.ended && charge.Slots>>slot&1 != 0 && charge.Purpose != bpf.ForCache && charge.Purpose != bpf.ForSwapIn {
				t.record(charge, now, s.unwinder.running)
			}
		}
	}, func(release bpf.Release) {
		for _, t := range s.targets {
			if t != nil && !t.ended {
				t.noteRelease(release)
			}
		}
	})
	missed := s.charges.MissedReleases()
	for slot, t := range s.targets {
		if t == nil {
			continue
		}
		if !t.ended {
			t.noteCache(now, s.charges.CacheBytes(slot))
			if missed {
				t.missedAt = now
			}
		}
		for _, stack := range stacks {
			t.takeUnwound(stack, now)
		}
		t.expire(now)
		s.startInspections(t)
	}
}
