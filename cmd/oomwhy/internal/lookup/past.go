package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/exporter/api"
	"github.com/oomwhy/oomwhy/internal/age"
)

// Needs returns the workloads' stored need: from the daemon if it answers, else from its state directory.
func (h *Finder) Needs(ctx context.Context, q history.Query) (*history.Stored, error) {
	found, down := h.Client.History(ctx, q)
	if down == nil || ctx.Err() != nil || errors.Is(down, api.ErrPermission) {
		return found, down
	}
	found, err := history.In(h.StateDir).Read(q)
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
func (h *Finder) KillsBefore(ctx context.Context, e *event.Event) (kills []*event.Event, more bool, err error) {
	if !e.IsKill() {
		return nil, false, nil
	}
	s, err := h.reopen(ctx)
	if err != nil {
		return nil, false, err
	}
	s.last, s.sieve = e.Seq-1, journal.Sieve{Since: e.Time.Add(-history.Kept), Until: e.Time.Add(age.Skew), Kinds: event.KindsWith(event.Kills)}
	if w := e.Workload; w != nil {
		s.sieve.Mentions = mentions(cmp.Or(w.Owner, w.Labels().Workload))
	}
	same := func(other *event.Event) bool { return pick.IsEarlierKill(other, e) }
	after, err := s.startOfLast(ctx, pick.MostEarlier+1, 0, same)
	if err == nil {
		err = s.read(ctx, after, func(other *event.Event) error {
			if same(other) {
				kills = append(kills, other)
			}
			return nil
		})
	}
	return kills[max(len(kills)-pick.MostEarlier, 0):], len(kills) > pick.MostEarlier, err
}

// KillsBefore is Finder.KillsBefore, among what Find has read.
func (s *Saved) KillsBefore(e *event.Event) (kills []*event.Event, more bool) {
	kills, more = pick.KillsBefore(e, s.kills)
	return kills, more || s.forgotKills
}

// KillAfter returns the first kill of a warning's workload that followed it, or nil.
func (h *Finder) KillAfter(ctx context.Context, e *event.Event) (kill *event.Event, err error) {
	if e.Warning == nil || e.Workload == nil {
		return nil, nil
	}
	s, err := h.reopen(ctx)
	if err != nil {
		return nil, err
	}
	s.sieve = journal.Sieve{Since: e.Time, Kinds: event.KindsWith(event.Kills), Mentions: mentions(e.Workload.Cgroup)}
	err = s.read(ctx, e.Seq, func(other *event.Event) error {
		if kill = pick.KillAfter(e, []*event.Event{other}); kill != nil {
			return errEnough
		}
		return nil
	})
	return kill, err
}

// KillAfter is Finder.KillAfter, among what Find has read.
func (s *Saved) KillAfter(e *event.Event) *event.Event { return pick.KillAfter(e, s.kills) }

// remember keeps the little of a kill that explain needs of an earlier or a later one, since stdin cannot be read again.
func (s *Saved) remember(e *event.Event) {
	const mostRemembered = 20000
	switch {
	case !e.IsKill():
	case len(s.kills) == mostRemembered:
		s.forgotKills = true
	default:
		kill := &event.Event{Seq: e.Seq, Time: e.Time, Node: e.Node, Kind: e.Kind, Workload: e.Workload}
		if len(e.Victims) > 0 {
			kill.Victims = []event.Victim{e.Victims[0]}
		}
		if d := diagnose.Of(e); d != nil && e.Memory != nil && e.Limitation != nil {
			kill.Diagnosis, kill.Memory = &event.Diagnosis{Trend: d.Trend}, &event.Memory{LimitBytes: e.Memory.LimitBytes}
			kill.Limitation = &event.Limitation{Reason: e.Limitation.Reason}
		}
		s.kills = append(s.kills, kill)
	}
}
