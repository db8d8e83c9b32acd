package lookup

import (
	"context"

	"github.com/oomwhy/oomwhy/collector/event"
)

// startOfLast returns the seq after which come the last n matches above floor.
func (s stream) startOfLast(ctx context.Context, n int, floor uint64, match func(*event.Event) bool) (uint64, error) {
	if n == 0 || floor >= s.last {
		return max(floor, s.last), nil
	}
	starts, err := s.lastStarts(ctx, n, floor, match)
	if len(starts) < n {
		return floor, err
	}
	return starts[0], err
}

// lastStarts gives what startsOfMatches gives from floor, but looks at ever more
// of the end of the stream first, since skipping to a seq is cheap.
func (s stream) lastStarts(ctx context.Context, n int, floor uint64, match func(*event.Event) bool) ([]uint64, error) {
	const slack, growth = 32, 8
	for window := uint64(n) + slack; window < (s.last-floor)/growth; window *= growth {
		edge := s.last - window
		starts, err := s.startsOfMatches(ctx, n, edge, match)
		// A match at the very edge may be a gap that the edge itself made.
		if err != nil || len(starts) == n && starts[0] > edge {
			return starts, err
		}
	}
	return s.startsOfMatches(ctx, n, floor, match)
}

// startsOfMatches returns the seq before each of the last n matches above after.
func (s stream) startsOfMatches(ctx context.Context, n int, after uint64, match func(*event.Event) bool) (starts []uint64, err error) {
	err = s.read(ctx, after, func(e *event.Event) error {
		// A sieve may have left out the events before it. Only a gap stands for more seqs than its own.
		if e.Gap == nil {
			after = e.Seq - 1
		}
		if match(e) {
			starts = append(starts[max(len(starts)-n+1, 0):], after)
		}
		after = e.Seq
		return nil
	})
	return starts, err
}
