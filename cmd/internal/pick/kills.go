package pick

import (
	"slices"

	"github.com/oomwhy/oomwhy/cmd/internal/report"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
)

// MostEarlier bounds the work of explaining one kill of a storm.
const MostEarlier = 99

// KillsBefore returns the earlier kills of a kill's workload, oldest first, and says whether there were too many to return them all.
func KillsBefore(e *event.Event, among []*event.Event) (kills []*event.Event, more bool) {
	kills = slices.DeleteFunc(slices.Clone(among), func(other *event.Event) bool { return !e.IsKill() || !IsEarlierKill(other, e) })
	slices.SortStableFunc(kills, func(a, b *event.Event) int { return a.Time.Compare(b.Time) })
	return kills[max(len(kills)-MostEarlier, 0):], len(kills) > MostEarlier
}

// IsEarlierKill says whether other is a kill of the same workload on the same node, in the two weeks before e.
func IsEarlierKill(other, e *event.Event) bool {
	earlier := other.Seq < e.Seq
	if !other.Time.IsZero() && !e.Time.IsZero() {
		earlier = (other.Time.Before(e.Time) || earlier && other.Time.Equal(e.Time)) && e.Time.Sub(other.Time) <= history.Kept
	}
	return earlier && other.IsKill() && other.Node == e.Node && report.SameRow(other, e)
}

// Later returns the later of two events, of which the first may be nil. It goes
// by the order of the input unless both have a time, since a log store may give the newest first.
func Later(earlier, next *event.Event) *event.Event {
	if earlier != nil && !next.Time.IsZero() && next.Time.Before(earlier.Time) {
		return earlier
	}
	return next
}

// IsProfileOf compares streams too, because each node counts its own events, and counts anew after its state is lost.
func IsProfileOf(e, kill *event.Event) bool {
	return e.Profile != nil && e.Profile.KillSeq == kill.Seq && e.StreamID == kill.StreamID && e.Node == kill.Node && kill.IsKill()
}
