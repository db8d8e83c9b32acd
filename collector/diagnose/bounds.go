package diagnose

import (
	"math"

	"github.com/oomwhy/oomwhy/collector/event"
)

const mebibyte = 1 << 20

// bounds is the least and the most that a size can have been. Sizes are floats so
// that sums and shares of the figures in a damaged file cannot overflow.
type bounds struct{ least, most float64 }

func exactly(n float64) bounds { return bounds{n, n} }

func (b bounds) plus(other bounds) bounds { return bounds{b.least + other.least, b.most + other.most} }

func (b bounds) times(factor float64) bounds { return bounds{b.least * factor, b.most * factor} }

func (b bounds) cappedAt(limit float64) bounds {
	return bounds{min(b.least, limit), min(b.most, limit)}
}

func (b bounds) atLeast(other bounds) answer {
	switch {
	case b.least >= other.most:
		return yes
	case b.most < other.least:
		return no
	}
	return maybe
}

// answer is ordered so that min is "and", and max is "or".
type answer int

const (
	no answer = iota
	maybe
	yes
)

func (a answer) not() answer { return yes - a }

func certain(fact bool) answer {
	if fact {
		return yes
	}
	return no
}

// choose follows one branch of a rule. If the rule is undecided, both must agree.
func choose(rule answer, ifYes, ifNo event.Cause) event.Cause {
	switch {
	case rule == no:
		return ifNo
	case rule == yes, ifYes == ifNo:
		return ifYes
	}
	return event.CauseUnknown
}

// known is a figure, or 0 where it is unknown, which is the least that it can be.
func known(n *uint64) float64 {
	if n == nil {
		return 0
	}
	return float64(*n)
}

// less subtracts without going below zero.
func less(a, b float64) float64 { return max(a-b, 0) }

func toBytes(n float64) uint64 { return uint64(min(max(n, 0), math.MaxInt64)) }

func formatBytes(n float64) string { return event.FormatBytes(toBytes(n)) }
