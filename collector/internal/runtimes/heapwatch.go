package runtimes

import (
	"math"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// This file follows what a JVM's heap keeps, and says when that is heading for the maximum. It is pure.

const (
	// From closeShare of its capacity a heap is read every second, so that little can come between a collection and a reading.
	closeShare, closeReading = 0.5, 2500 * time.Millisecond
	// A warning takes a heap that keeps warnShare, after a rise of leastRise. A fall of more than noise ends a rise.
	warnShare, leastRise, noise = 0.8, 0.03, 0.01
	maxFloors                   = 8
)

type level struct {
	at    time.Time
	bytes float64
}

// heapWatch keeps the lowest reading between each two collections of the old generation, since any other reading includes garbage.
type heapWatch struct {
	last              level
	collections, full uint64
	// floors only rise: a lower reading takes the place of all above it. The last is still open, and may yet fall.
	floors []level
	// proven says that a full collection came just before the open floor.
	proven bool
	// capacity is what the heap can keep, and largest is all of it.
	capacity, largest float64
	// peak is when the heap last kept clearly more than ever in this rise.
	peak level
	// largestStep is the most that it gained between two readings in this rise.
	largestStep float64
	warned      bool
}

func (h *heapWatch) add(at time.Time, c counters) {
	heap := c.heap(0)
	// Without generations, as under ZGC, no counter tells what is kept from what is new.
	if heap == nil || c.generation(0).largest == 0 {
		return
	}
	now := level{at, float64(c.survived())}
	h.capacity, h.largest = float64(c.generation(1).largest), float64(*heap.HeapMaxBytes)
	collected := len(h.floors) == 0 || c.oldCollections() != h.collections
	if collected {
		h.proven = c.fullCollections() != h.full && at.Sub(h.last.at) <= closeReading
	}
	for n := len(h.floors); n > 0 && now.bytes < h.floors[n-1].bytes-h.capacity*noise; n-- {
		h.floors, collected, h.peak = h.floors[:n-1], true, now
	}
	if h.largestStep = max(h.largestStep, now.bytes-h.last.bytes); len(h.floors) == 0 {
		h.largestStep = 0
	}
	if collected {
		h.floors = append(h.floors, now)
	}
	if len(h.floors) > maxFloors {
		// The first says when the rise began.
		h.floors = append(h.floors[:1], h.floors[2:]...)
	}
	if now.bytes > h.peak.bytes+h.capacity*noise {
		h.peak = now
	}
	h.warned = h.warned && now.bytes > h.capacity*closeShare
	h.last, h.collections, h.full = now, c.oldCollections(), c.fullCollections()
}

// isClose says that the heap should be read often.
func (h *heapWatch) isClose() bool { return h.capacity > 0 && h.last.bytes >= h.capacity*closeShare }

// settled returns the floors that cannot fall any more.
func (h *heapWatch) settled() []level {
	if h.proven || len(h.floors) == 0 {
		return h.floors
	}
	return h.floors[:len(h.floors)-1]
}

// rising is for how long the heap has kept more and more. It is 0 where most of that came in one step.
func (h *heapWatch) rising() time.Duration {
	if len(h.floors) == 0 || h.peak.bytes-h.floors[0].bytes < h.capacity*closeShare/2 || h.largestStep > (h.peak.bytes-h.floors[0].bytes)/2 {
		return 0
	}
	return h.peak.at.Sub(h.floors[0].at)
}

// forecast is nil unless the heap is nearly full after a collection, and keeps more than after an earlier one.
func (h *heapWatch) forecast() *event.Warning {
	floors := h.settled()
	if len(floors) < 2 || floors[len(floors)-1].bytes < h.capacity*warnShare {
		return nil
	}
	top := floors[len(floors)-1]
	for i := len(floors) - 2; i >= 0; i-- {
		if rise, took := top.bytes-floors[i].bytes, top.at.Sub(floors[i].at).Seconds(); rise >= h.capacity*leastRise && took > 0 {
			return &event.Warning{
				Limit: event.LimitJavaHeap, NeedBytes: uint64(top.bytes), CapacityBytes: uint64(h.largest),
				GrowthBytesPerSecond: math.Round(rise / took), GrowthSeconds: math.Round(took), SecondsLeft: math.Round(max(h.largest-top.bytes, 0) / rise * took),
			}
		}
	}
	return nil
}
