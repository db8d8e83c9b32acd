package profiles

import (
	"math"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// page is where a sample of a process's own memory fell.
type page struct {
	// address is 0 if it is unknown.
	space, address uint64
	// releasedAfter is how many samples the workload had taken when the page was given back, or 0 while it is held.
	releasedAfter uint64
	exited        bool
}

func (t *target) noteRelease(r bpf.Release) {
	for i := range t.samples {
		switch p := &t.samples[i].page; {
		case p.space != r.Space || p.address == 0 || p.releasedAfter != 0 || p.address < r.Start || p.address >= r.End:
		case r.MovedTo != 0:
			p.address += r.MovedTo - r.Start
		default:
			p.releasedAfter, p.exited = t.taken, r.Exited
		}
	}
}

// ending is what is known of the end of a profile's time.
type ending struct {
	at            time.Duration
	dead          []event.Victim
	whyNotUnwound string
}

// gaveBack is false for what a workload let go of by dying. That may be long before the event, and by an orderly
// shutdown, so a release counts only if the workload went on to take more memory.
func (t *target) gaveBack(s *sample, end ending) bool {
	wentOn := s.releasedAfter < t.taken
	switch {
	case s.releasedAfter == 0:
		return false
	case s.exited:
		return wentOn && !s.process.isAmong(end.dead)
	}
	return wentOn || t.asked
}

// holding is what a cgroup held of the memory that has no address, by its purpose. What is unknown is nil.
type holding struct {
	at    time.Duration
	bytes [bpf.ForShared + 1]*uint64
}

// holdingLag is how late a holding can be: it is read each second, and the kernel adds it up lazily.
const holdingLag = 3 * time.Second

// Holds implements Recorder.
func (s *Sampler) Holds(cgroupID uint64, split mem.Split) {
	offer(s.commands, func() {
		if slot := s.slotOf(cgroupID); slot >= 0 {
			s.targets[slot].noteHolding(s.now(), split)
		}
	})
}

func (w *window) noteHolding(now time.Duration, split mem.Split) {
	h := holding{at: now}
	h.bytes[bpf.ForKernel], h.bytes[bpf.ForSocket] = split.KernelBytes, split.SocketBytes
	if split.ShmemBytes != nil {
		h.bytes[bpf.ForShared] = mem.Sum(split.ShmemBytes, split.SwapBytes)
	}
	w.holdings = append(w.holdings, h)
}

// growthOf is the most that can have been kept for a purpose between two times, or nil. The very last reading may be from after a kill.
func (w *window) growthOf(purpose bpf.Purpose, start, end time.Duration) (growth *uint64) {
	var before uint64
	for i, h := range w.holdings {
		switch held := h.bytes[purpose]; {
		case held == nil:
		case h.at <= start, i == 0 && h.at < min(start+holdingLag, end-holdingLag):
			// A workload is first read just after it is armed.
			before = *held
		case h.at >= end-holdingLag:
			growth = new(max(mem.OrZero(growth), mem.Less(*held, before)))
		}
	}
	return growth
}

// tally is the bytes of each stack.
type tally struct {
	measure            event.Measure
	counted, givenBack map[stack]uint64
	samples            int
}

// count leaves out what was given back, if that is known of nearly all of the samples.
func (t *target) count(samples []sample, start time.Duration, end ending) tally {
	weights := weigh(samples, t.faultBytes)
	var all, unknown uint64
	byPurpose, growth := map[bpf.Purpose]uint64{}, map[bpf.Purpose]*uint64{}
	for _, purpose := range []bpf.Purpose{bpf.ForKernel, bpf.ForSocket, bpf.ForShared} {
		growth[purpose] = t.growthOf(purpose, start, end.at)
	}
	for i, s := range samples {
		all, byPurpose[s.purpose] = all+weights[i], byPurpose[s.purpose]+weights[i]
		if s.address == 0 && growth[s.purpose] == nil {
			unknown += weights[i]
		}
	}
	result := tally{measure: event.MeasureKept, counted: map[stack]uint64{}, givenBack: map[stack]uint64{}}
	if t.missedAt >= start || unknown > all/noteShare {
		result.measure = event.MeasureTouched
	}
	var keptSamples float64
	for i, s := range samples {
		share := 1.0
		switch grown := growth[s.purpose]; {
		case result.measure == event.MeasureTouched:
		case t.gaveBack(&s, end):
			share = 0
		case grown != nil:
			share = min(float64(*grown)/float64(byPurpose[s.purpose]), 1)
		}
		kept := uint64(share * float64(weights[i]))
		if kept > 0 {
			result.counted[s.stack] += kept
		}
		// A page table or a small object of the kernel's often draws a batch that other memory then uses up.
		if s.purpose != bpf.ForKernel {
			result.givenBack[s.stack] += weights[i] - kept
		}
		keptSamples += share
	}
	result.samples = int(math.Ceil(keptSamples))
	return result
}
