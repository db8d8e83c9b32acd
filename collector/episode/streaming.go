package episode

import "time"

// A second pass over a large file refaults every page, and on a busy node it stalls
// too, just as a loop over a small file does. What differs is the amount of data:
// no likely limit would hold the large file.
const (
	// Data counts as large once this many times the domain's size was reclaimed and has not come back.
	largeData = 2
	// The kernel remembers reclaimed pages up to about this many times the size, so a longer pass shows no refaults.
	longestPass = 8
	// A second with fewer refaults than this, over pages reclaimed, is part of a first pass.
	coldRefaults = 0.25
	// Fewer refaulted pages than this share are restored when a file is only read through.
	streamingRestored = 0.25
	// A pause in reclaim this long ends a stream.
	streamPause = 10 * time.Second
)

// stream follows a run of reclaim, to tell the second pass over large data from thrashing.
type stream struct {
	// firstPass is the pages that were reclaimed with no refaults, and secondPass the refaults that those have excused.
	firstPass, secondPass uint64
	reclaimedAt           time.Duration
}

// explains takes the next second, and says whether its refaults are only streaming.
func (m *stream) explains(s span) bool {
	if s.to.At-m.reclaimedAt > streamPause {
		*m = stream{}
	}
	ratio, size := s.refaultRatio(), s.to.SizePages
	if ratio == nil || size == 0 {
		return false
	}
	m.reclaimedAt = s.to.At
	refaults, _ := rise(s.from.Refaults, s.to.Refaults)
	reclaimed, _ := rise(s.from.Reclaimed, s.to.Reclaimed)
	if *ratio < coldRefaults {
		m.firstPass = min(m.firstPass+reclaimed-refaults, longestPass*size)
		return false
	}
	if !s.readsAhead(refaults) {
		return false
	}
	// Where nothing squeezes the cache, large data is streamed however often it is read.
	if gone, _ := rise(s.to.Refaults, s.to.Reclaimed); s.to.CachePages >= size/2 && gone >= largeData*size {
		return true
	}
	if m.firstPass < largeData*size || m.secondPass > m.firstPass+size {
		return false
	}
	m.secondPass += refaults
	return true
}

// readsAhead says that pages come back in order: tasks seldom fault on them, and the kernel finds few of them in use.
func (s span) readsAhead(refaults uint64) bool {
	faults, _ := rise(s.from.MajorFaults, s.to.MajorFaults)
	restored, _ := rise(s.from.Restored, s.to.Restored)
	return faults < fewestMajorFaults && float64(restored) < float64(refaults)*streamingRestored
}
