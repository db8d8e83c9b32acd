package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/exporter/api"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// NotOnRecord is Find's error if the daemon never saw what was asked for, which may yet have happened before it ran.
type NotOnRecord struct {
	error
	// Why says it in a few words.
	Why string
	// NoSuchName says that there is a record, and that it lacks the name.
	NoSuchName bool
}

func (e NotOnRecord) Unwrap() error { return e.error }

// Find returns the event that a user means by subject: with none, the latest
// kill or else sigkill; a seq; or a workload's latest of either, and failing that its latest event.
func (h *Finder) Find(ctx context.Context, subject string) (*event.Event, error) {
	s, err := h.open(ctx)
	if errors.Is(s.down, api.ErrNoDaemon) && s.noJournal {
		return nil, NotOnRecord{error: err, Why: "no daemon is running and there is no journal"}
	}
	if err != nil {
		return nil, err
	}
	var when string
	if h.Within.HasPeriod() {
		when = " in that period"
	}
	s.sieve = journal.Sieve{Since: h.Within.Since, Until: h.Within.Until}
	if subject == "" {
		s.sieve.Kinds = event.KindsWith(event.Kills)
		missing := NotOnRecord{error: fmt.Errorf("no kill is on record%s; oomwhy tail lists the events that are", when), Why: "no kill is on record" + when}
		e, err := s.latest(ctx, missing, func(e *event.Event) bool { return e.IsKill() && h.Within.InPeriod(e) })
		if _, none := errors.AsType[NotOnRecord](err); none {
			s.sieve.Kinds = event.KindsWith(event.Answers)
			return s.latest(ctx, missing, func(e *event.Event) bool { return e.Kind.Has(event.Answers) && h.Within.InPeriod(e) })
		}
		return e, err
	}
	var missing error = NotOnRecord{
		fmt.Errorf("no event is on record%s for a workload named %q; oomwhy tail shows the names", when, subject), "nothing is on record under that name", true,
	}
	if seq, err := strconv.ParseUint(subject, 10, 64); err == nil {
		if seq > 0 && seq <= s.last {
			return s.bySeq(ctx, seq)
		}
		// It may yet be a name: container ids and jobs can be all digits.
		missing = fmt.Errorf("there is no event %d: the latest is %d", seq, s.last)
		if s.last == 0 {
			missing = NotOnRecord{error: missing, Why: "no event is on record"}
		}
	}
	s.sieve.Mentions = mentions(subject)
	named := func(e *event.Event) bool { return pick.Named(e.Workload, subject) && h.Within.InPeriod(e) }
	// Any event comes first, so that a name which has none costs one pass.
	e, err := s.latest(ctx, missing, named)
	if err == nil && !e.Kind.Has(event.Answers) {
		earlier := s
		earlier.last, earlier.sieve.Kinds = e.Seq, event.KindsWith(event.Answers)
		var kill *event.Event
		kill, err = earlier.latest(ctx, nil, func(e *event.Event) bool { return e.Kind.Has(event.Answers) && named(e) })
		e = cmp.Or(kill, e)
	}
	if err == nil {
		s.sayChoice(ctx, subject, e)
	}
	return e, err
}

// LastOf returns the event behind a workload's status: the episode that it is
// in, else its eviction or its latest OOM kill or error, else its latest event.
func (h *Finder) LastOf(ctx context.Context, w event.WorkloadStatus) (*event.Event, error) {
	s, err := h.open(ctx)
	if err != nil {
		return nil, err
	}
	if w.LastEvictionSeq != 0 {
		return s.bySeq(ctx, w.LastEvictionSeq)
	}
	if seq := max(w.LastKillSeq, mem.OrZero(w.LastOOMError).Seq); seq != 0 && (w.Pressure == nil || w.Pressure.State == "") {
		return s.bySeq(ctx, seq)
	}
	s.sieve.Mentions = mentions(w.Workload.Cgroup)
	return s.latest(ctx, fmt.Errorf("no event is on record for %s", w.Workload.DisplayName()), func(e *event.Event) bool {
		return e.Workload != nil && e.Workload.Cgroup == w.Workload.Cgroup
	})
}

func (s stream) bySeq(ctx context.Context, seq uint64) (*event.Event, error) {
	s.sieve = journal.Sieve{}
	e, err := s.first(ctx, seq-1)
	if err != nil {
		return nil, err
	}
	// The journal answers for what it has pruned with a slow_reader gap.
	if e == nil || e.Seq != seq || e.Gap != nil && e.Gap.Cause == event.GapSlowReader {
		return nil, fmt.Errorf("event %d has expired or was lost; oomwhy tail --after 0 lists what is kept", seq)
	}
	return e, nil
}

// latest returns the latest event that matches, or else the error missing.
func (s stream) latest(ctx context.Context, missing error, match func(*event.Event) bool) (*event.Event, error) {
	starts, err := s.lastStarts(ctx, 1, 0, match)
	if err != nil || len(starts) == 0 {
		return nil, cmp.Or(err, missing)
	}
	e, err := s.first(ctx, starts[0])
	// It may have been pruned since.
	if err != nil || e == nil || !match(e) {
		return nil, cmp.Or(err, missing)
	}
	return e, nil
}
