package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/report"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/collector/needs"
	"github.com/oomwhy/oomwhy/exporter/api"
)

// mostEarlier bounds the work of explaining one kill of a storm.
const mostEarlier = 99

// Needs returns the workloads' stored need: from the daemon if it answers, else from its state directory.
func (h *History) Needs(ctx context.Context, q needs.Query) (*needs.History, error) {
	found, down := h.Client.History(ctx, q)
	if down == nil || ctx.Err() != nil || errors.Is(down, api.ErrPermission) || errors.Is(down, api.ErrOldDaemon) {
		return found, down
	}
	found, err := needs.In(h.StateDir).Read(q)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; only root may read the history in %s", down, h.StateDir)
	case err != nil:
		return nil, fmt.Errorf("read the history: %w", err)
	case !errors.Is(down, api.ErrNoDaemon):
		h.Notice(down.Error() + "; reading the history in " + h.StateDir)
	}
	return found, nil
}

// KillsBefore returns the kills of the same workload in the two weeks before a
// kill, oldest first, and says whether there were too many to return them all.
func (h *History) KillsBefore(ctx context.Context, e *event.Event) (kills []*event.Event, more bool, err error) {
	if !isKill(e) {
		return nil, false, nil
	}
	// Whoever found the event has said where it came from.
	quiet := *h
	quiet.Notice = func(string) {}
	s, err := quiet.open(ctx)
	if err != nil {
		return nil, false, err
	}
	s.last, s.sieve = e.Seq-1, journal.Sieve{Since: e.Time.Add(-needs.Kept), Kinds: killKinds()}
	if w := e.Workload; w != nil {
		s.sieve.Mentions = mentions(cmp.Or(w.Owner, w.Labels().Workload))
	}
	same := func(other *event.Event) bool { return isEarlierKill(other, e) }
	after, err := s.startOfLast(ctx, mostEarlier+1, 0, same)
	if err == nil {
		err = s.read(ctx, after, func(other *event.Event) error {
			if same(other) {
				kills = append(kills, other)
			}
			return nil
		})
	}
	return kills[max(len(kills)-mostEarlier, 0):], len(kills) > mostEarlier, err
}

// KillsBefore is History.KillsBefore, among what Find has read.
func (s *Saved) KillsBefore(e *event.Event) (kills []*event.Event, more bool) {
	kills = slices.DeleteFunc(slices.Clone(s.kills), func(other *event.Event) bool { return !isKill(e) || !isEarlierKill(other, e) })
	slices.SortStableFunc(kills, func(a, b *event.Event) int { return a.Time.Compare(b.Time) })
	return kills[max(len(kills)-mostEarlier, 0):], len(kills) > mostEarlier || s.forgotKills
}

// remember keeps the little of a kill that KillsBefore needs, since stdin cannot be read again.
func (s *Saved) remember(e *event.Event) {
	const mostRemembered = 20000
	switch {
	case !isKill(e):
	case len(s.kills) == mostRemembered:
		s.forgotKills = true
	default:
		kill := &event.Event{Seq: e.Seq, Time: e.Time, Node: e.Node, Kind: e.Kind, Workload: e.Workload}
		if len(e.Victims) > 0 {
			kill.Victims = []event.Victim{e.Victims[0]}
		}
		s.kills = append(s.kills, kill)
	}
}

func isEarlierKill(other, e *event.Event) bool {
	earlier := other.Seq < e.Seq
	if !other.Time.IsZero() && !e.Time.IsZero() {
		earlier = (other.Time.Before(e.Time) || earlier && other.Time.Equal(e.Time)) && e.Time.Sub(other.Time) <= needs.Kept
	}
	return earlier && isKill(other) && other.Node == e.Node && report.SameRow(other, e)
}
