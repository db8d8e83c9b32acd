package journal

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/oomwhy/oomwhy/internal/age"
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
	for _, first := range firsts[:s.surplus(firsts)] {
		if err := os.Remove(segmentPath(s.home.dir, first)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	s.pruneDue = false
	return nil
}

// surplus returns how many of the oldest segments must go.
func (s *store) surplus(firsts []uint64) int {
	files, sizes := make([]age.File, len(firsts)), make([]int64, len(firsts))
	for i, first := range firsts {
		files[i].Name = segmentName(first)
		if info, err := os.Stat(segmentPath(s.home.dir, first)); err == nil {
			files[i].Written, sizes[i] = info.ModTime().UnixNano(), info.Size()
		}
	}
	ages := age.OfFiles(s.home.dir, files, s.clock(), s.maxAge)
	closed, _ := slices.BinarySearch(firsts, s.segment.first)
	total := max(s.segmentBytes, s.segment.size)
	for _, size := range sizes[:closed] {
		total += size
	}
	surplus := 0
	for ; surplus < closed && (total > s.maxBytes || ages[files[surplus]] > s.maxAge); surplus++ {
		total -= sizes[surplus]
	}
	return surplus
}
