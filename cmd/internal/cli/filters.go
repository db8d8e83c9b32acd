package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
)

// PeriodFlags are --since and --until. They are read after all flags, since one can depend on the other.
type PeriodFlags struct{ since, until string }

// Register adds the flags to a command.
func (f *PeriodFlags) Register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.since, "since", "", "start at this `time`, such as 1h, yesterday, 02:00 or 2026-01-02")
	cmd.Flags().StringVar(&f.until, "until", "", "end at this `time`")
}

// Period returns a filter with only the times that were given.
func (f *PeriodFlags) Period(cmd *cobra.Command, now time.Time) (pick.Filter, error) {
	var since, until typedMoment
	for _, flag := range []struct {
		name, text string
		moment     *typedMoment
	}{{"since", f.since, &since}, {"until", f.until, &until}} {
		if !cmd.Flags().Changed(flag.name) {
			continue
		}
		moment, err := parseTime(flag.text, now)
		if err != nil {
			return pick.Filter{}, fmt.Errorf("--%s cannot be %q: %w", flag.name, flag.text, err)
		}
		*flag.moment = moment
	}
	// At 09:00, a period from 08:00 to 10:00 has begun, though the latest 10:00 was yesterday's.
	if until.Dayless && until.Last.Before(since.Time) {
		until.Last = until.Last.AddDate(0, 0, 1)
	}
	if !until.IsZero() && !since.Before(until.Last) {
		return pick.Filter{}, fmt.Errorf("--since is %s and --until is %s, which leaves no time between them",
			since.Local().Format(time.DateTime), until.Local().Format(time.DateTime))
	}
	return pick.Filter{Since: since.Time, Until: until.Last}, nil
}

// FilterFlags pick events, for tail and report. The namespace is not among them, since kubectl has its own rules for that.
type FilterFlags struct {
	periods                   PeriodFlags
	kinds, reasons, workloads []string
}

// RegisterFilters adds the flags to a command.
func (f *FilterFlags) RegisterFilters(cmd *cobra.Command) {
	f.periods.Register(cmd)
	flags := cmd.Flags()
	flags.Var(NewList(&f.kinds), "kind", "only events of this `kind`")
	flags.Var(NewList(&f.reasons), "reason", "only OOM kills with this `reason`")
	flags.StringArrayVar(&f.workloads, "workload", nil, "only the workloads of this `name`, or of a pattern such as 'api-*'")
	CompleteChoices(cmd, "kind", event.Kinds())
	CompleteChoices(cmd, "reason", event.Reasons())
}

// Filter returns what the flags ask for.
func (f *FilterFlags) Filter(cmd *cobra.Command, now time.Time) (pick.Filter, error) {
	filter, err := f.periods.Period(cmd, now)
	if err != nil {
		return filter, err
	}
	filter.Workloads = f.workloads
	filter.Kinds, err = CheckChoices("kind", event.Kinds(), f.kinds...)
	if err != nil {
		return filter, err
	}
	filter.Reasons, err = CheckChoices("reason", event.Reasons(), f.reasons...)
	return filter, err
}
