package journal

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"
)

// prune removes the oldest segments beyond the bounds, if that is due. It
// leaves room for the present one to fill, and never removes that.
func (s *store) prune() error {
	if !s.pruneDue || !s.home.claimed {
		return nil
	}
	firsts, err := listSegments(s.home.dir)
	if err != nil {
		return err
	}
	firsts = slices.DeleteFunc(firsts, func(first uint64) bool { return first >= s.segment.first })
	for _, first := range firsts[:s.surplus(firsts)] {
		if err := os.Remove(segmentPath(s.home.dir, first)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	s.pruneDue = false
	return nil
}

// surplus returns how many of the oldest segments must go. Where the clock has
// been stepped, the dates are out of order: a segment dated in the future goes
// with a later one that expires, and one dated too early waits for those before it.
func (s *store) surplus(firsts []uint64) int {
	var (
		sizes   = make([]int64, len(firsts))
		total   = max(s.segmentBytes, s.segment.size)
		surplus int
		current bool
	)
	for i, first := range firsts {
		info, err := os.Stat(segmentPath(s.home.dir, first))
		if err != nil {
			continue
		}
		sizes[i] = info.Size()
		switch age := time.Since(info.ModTime()); {
		case age > s.maxAge && !current:
			surplus = i + 1
		case age >= 0:
			current = true
		}
	}
	for _, size := range sizes[surplus:] {
		total += size
	}
	for ; surplus < len(firsts) && total > s.maxBytes; surplus++ {
		total -= sizes[surplus]
	}
	return surplus
}
