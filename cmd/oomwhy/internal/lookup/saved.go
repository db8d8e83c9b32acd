package lookup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source/saved"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// Saved finds events in a kernel log or in saved JSON, as History does at the daemon.
type Saved struct {
	// Sources and Stdin are as saved.Read takes them.
	Sources []string
	Stdin   io.Reader
	// Notice and Within are as in History.
	Notice func(string)
	Within pick.Filter

	// kills are those that Find has read.
	kills       []*event.Event
	forgotKills bool
	// profiles are the latest that Find has read.
	profiles []*event.Event
}

// read is saved.Read, but ends with the context even while a pipe is silent.
func (s *Saved) read(ctx context.Context, yield func(*event.Event) error) (saved.Summary, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var summary saved.Summary
	events, done := make(chan *event.Event), make(chan error, 1)
	go func() {
		var err error
		summary, err = saved.Read(s.Sources, s.Stdin, func(e *event.Event) error {
			select {
			case events <- e:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		done <- err
	}()
	for {
		select {
		case e := <-events:
			if err := yield(e); err != nil {
				return saved.Summary{}, err
			}
		case err := <-done:
			for _, notice := range summary.Notices() {
				s.Notice(notice)
			}
			return summary, err
		case <-ctx.Done():
			return saved.Summary{}, ctx.Err()
		}
	}
}

// mostHeld bounds the events that wait for the end of the input, which alone shows that they are the last.
const mostHeld = 20000

// Tail yields the events that q asks for, in the order of the input. It does not follow.
func (s *Saved) Tail(ctx context.Context, q Query, yield func(*event.Event) error) error {
	var last []*event.Event
	var matched, undated int
	summary, err := s.read(ctx, func(e *event.Event) error {
		if e.Time.IsZero() && q.HasPeriod() {
			undated++
		}
		if e.Seq <= q.After && q.After > 0 || !q.Match(e) {
			return nil
		}
		matched++
		if q.Last == All {
			return yield(e)
		}
		last = append(last, e)
		last = last[max(len(last)-q.Last, 0):]
		if len(last) > mostHeld {
			return fmt.Errorf("with --from, -n holds at most %d events, and more match: give a lower number, or leave out -n to print them all", mostHeld)
		}
		return nil
	})
	for _, e := range last {
		if err == nil {
			err = yield(e)
		}
	}
	switch {
	case err != nil:
	case summary.Events == 0:
		s.Notice(summary.Nothing())
	case undated > 0:
		flag := "--since"
		if q.Since.IsZero() {
			flag = "--until"
		}
		s.Notice(flag + " hides " + event.FormatCount(undated, "event", "events") + " whose time the log does not give with a year and a zone")
	case matched == 0:
		s.Notice(fmt.Sprintf("%s holds %s, and the filters match none", summary.Name(), event.FormatCount(summary.Events, "event", "events")))
	}
	return err
}

// Find returns the event that a user means by subject: with none, the latest kill; a seq, or
// NODE/SEQ; or the latest kill of a workload, a process or a node, and failing that its latest event.
func (s *Saved) Find(ctx context.Context, subject string) (*event.Event, error) {
	var kill, other *event.Event
	var numbered []*event.Event
	kills := 0
	summary, err := s.read(ctx, func(e *event.Event) error {
		s.remember(e)
		if e.Profile != nil {
			s.rememberProfile(e, append([]*event.Event{kill}, numbered...))
		}
		switch {
		case hasNumber(e, subject):
			const shown = 3
			numbered = append(numbered[:min(len(numbered), shown-1)], e)
		case subject != "" && !isAbout(e, subject), !s.Within.InPeriod(e):
		case e.Kind.Has(event.Fatal):
			kill = pick.Later(kill, e)
			kills++
		case subject != "":
			other = pick.Later(other, e)
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(numbered) > 0:
		return s.oneOf(numbered)
	case kill != nil:
		if kills > 1 {
			s.Notice(fmt.Sprintf("this is the latest of %d kills; %s lists them, and explain takes a number or a name", kills, s.listCommand()))
		}
		return kill, nil
	case other != nil:
		return other, nil
	case summary.Events == 0:
		return nil, errors.New(summary.Nothing())
	case s.Within.HasPeriod():
		return nil, fmt.Errorf("%s holds no such event that it dates within that period; %s lists them", summary.Name(), s.listCommand())
	case subject == "":
		return nil, fmt.Errorf("%s holds %s and no kill; %s lists them", summary.Name(), event.FormatCount(summary.Events, "event", "events"), s.listCommand())
	}
	return nil, fmt.Errorf("no event in %s has the number or name %q; %s lists them", summary.Name(), subject, s.listCommand())
}

// listCommand is the command that lists the events of the same sources.
func (s *Saved) listCommand() string {
	return "oomwhy tail --from " + strings.Join(s.Sources, " --from ")
}

// oneOf picks among events of one seq. Each node counts for itself, and one node counts anew after its state is lost.
func (s *Saved) oneOf(events []*event.Event) (*event.Event, error) {
	var choices []string
	var latest *event.Event
	for _, e := range events {
		latest = pick.Later(latest, e)
		if choice := qualified(e); e.Node != "" && !slices.Contains(choices, choice) {
			choices = append(choices, choice)
		}
	}
	if len(choices) > 1 {
		return nil, fmt.Errorf("several nodes have an event %d: name one, such as %s", latest.Seq, render.Choices(choices))
	}
	if len(events) > 1 {
		s.Notice(fmt.Sprintf("several events have the number %d; this is the latest", latest.Seq))
	}
	return latest, nil
}

func qualified(e *event.Event) string { return e.Node + "/" + strconv.FormatUint(e.Seq, 10) }

func hasNumber(e *event.Event, subject string) bool {
	return subject == strconv.FormatUint(e.Seq, 10) || subject == qualified(e)
}

// isAbout also knows the names of processes, which are all that an old kernel's log gives.
func isAbout(e *event.Event, name string) bool {
	const commLength = 15
	return pick.Named(e.Workload, name) || e.Node == name || slices.ContainsFunc(e.Victims, func(v event.Victim) bool {
		return v.Comm == name || len(v.Comm) == commLength && strings.HasPrefix(name, v.Comm)
	})
}
