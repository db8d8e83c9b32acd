package episode

import "time"

// A second pass over a large file refaults every page, and on a busy node it stalls
// too, just as a loop over a small file does. What differs is the amount of data, since
// no likely limit would hold the large file, or that each page comes back only once.
const (
	// Data counts as large once this many times the domain's size was reclaimed and has not come back.
	largeData = 2
	// The kernel remembers reclaimed pages up to about this many times the size, so a longer pass shows no refaults.
	longestPass = 8
	// A second with fewer refaults than this, over pages reclaimed, is part of a first pass.
	coldRefaults = 0.25
	// Fewer refaulted pages than this share are restored when a file is only read through. The kernel counts them as workingset_restore.
	streamingRestored = 0.25
	// A pause in reclaim this long ends a stream.
	streamPause = 10 * time.Second
	// A backup can be read back this long after it was written.
	readBackPause = time.Hour
)

// stream follows a run of reclaim, to tell the second pass over a file from thrashing.
type stream struct {
	// firstPass is the pages that the latest first pass over a mapped file reclaimed with no refaults.
	firstPass uint64
	// unread is how many pages of first passes have not been read back. The end of a file is
	// still cached after its first pass, so reading it back takes this below zero by the size of the cache.
	unread      int64
	reclaimedAt time.Duration
}

// explains takes the next second, and says whether its refaults are only streaming.
func (m *stream) explains(s span) bool {
	switch pause := s.to.At - m.reclaimedAt; {
	case pause > readBackPause:
		*m = stream{}
	case pause > streamPause:
		*m = stream{unread: m.unread}
	}
	ratio, size := s.refaultRatio(), s.to.SizePages
	if ratio == nil || size == 0 {
		return false
	}
	m.reclaimedAt = s.to.At
	refaults := s.refaults()
	reclaimed, _ := rise(s.from.Reclaimed, s.to.Reclaimed)
	// A backup or a copy reads its file, and a program that works on one maps it.
	mapped := s.to.MappedPages >= s.to.CachePages/2
	if *ratio < coldRefaults {
		if m.unread <= 0 {
			m.firstPass, m.unread = 0, 0
		}
		if mapped {
			m.firstPass += reclaimed - refaults
		}
		m.unread = min(m.unread+int64(reclaimed-refaults), int64(longestPass*size))
		return false
	}
	firstReturn := m.unread+int64(s.to.CachePages) > 0
	m.unread -= int64(refaults)
	if !s.readsAhead() {
		return false
	}
	// Where nothing squeezes the cache, large data is streamed however often it is read.
	if gone, _ := rise(s.to.Refaults, s.to.Reclaimed); s.to.CachePages >= size/2 && gone >= largeData*size {
		return true
	}
	return firstReturn && (!mapped || m.firstPass >= largeData*size)
}

// readsAhead says that pages come back in order: tasks seldom fault on them, and the kernel finds few of them in use.
func (s span) readsAhead() bool {
	refaults, _ := rise(s.from.Refaults, s.to.Refaults)
	faults, _ := rise(s.from.MajorFaults, s.to.MajorFaults)
	restored, _ := rise(s.from.Restored, s.to.Restored)
	return faults < fewestMajorFaults && float64(restored) < float64(refaults)*streamingRestored
}
