package lookup

import (
	"context"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
)

const (
	// profileSlack is far more than a profile's time can be from its kill's. It spares decoding the other profiles.
	profileSlack = 10 * time.Minute
	// keptProfiles is how many are held while saved events are read.
	keptProfiles = 200
)

// ProfileOf returns the event that holds a kill's profile, or nil if there is none.
func (h *Finder) ProfileOf(ctx context.Context, kill *event.Event) (profile *event.Event, err error) {
	if !kill.IsKill() {
		return nil, nil
	}
	s, err := h.reopen(ctx)
	if err != nil {
		return nil, err
	}
	s.sieve = journal.Sieve{Since: kill.Time.Add(-profileSlack), Until: kill.Time.Add(profileSlack), Kinds: []event.Kind{event.KindProfile}}
	err = s.read(ctx, kill.Seq, func(e *event.Event) error {
		if !pick.IsProfileOf(e, kill) {
			return nil
		}
		profile = e
		return errEnough
	})
	return profile, err
}

// reopen is open without its notice, since whoever found an event has said where it came from.
func (h *Finder) reopen(ctx context.Context) (stream, error) {
	quiet := *h
	quiet.Notice = func(string) {}
	return quiet.open(ctx)
}

// ProfileOf is Finder.ProfileOf, for the event that Find returned.
func (s *Saved) ProfileOf(kill *event.Event) *event.Event {
	if i := slices.IndexFunc(s.profiles, func(e *event.Event) bool { return pick.IsProfileOf(e, kill) }); i >= 0 {
		return s.profiles[i]
	}
	return nil
}

// rememberProfile keeps the profiles of the events that Find may yet choose, and the
// latest of the others, since a log store that gives the newest first has a profile before its kill.
func (s *Saved) rememberProfile(e *event.Event, candidates []*event.Event) {
	if len(s.profiles) >= keptProfiles {
		unwanted := slices.IndexFunc(s.profiles, func(profile *event.Event) bool {
			return !slices.ContainsFunc(candidates, func(kill *event.Event) bool { return kill != nil && pick.IsProfileOf(profile, kill) })
		})
		s.profiles = slices.Delete(s.profiles, max(unwanted, 0), max(unwanted, 0)+1)
	}
	s.profiles = append(s.profiles, e)
}
