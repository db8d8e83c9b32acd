package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/flagvalue"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/history"
	"github.com/oomwhy/oomwhy/collector/event"
)

// periodFlags are --since and --until. They are read after all flags, since one can depend on the other.
type periodFlags struct{ since, until string }

func (f *periodFlags) registerPeriod(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.since, "since", "", "start at this `time`, such as 1h, yesterday, 02:00 or 2026-01-02")
	cmd.Flags().StringVar(&f.until, "until", "", "end at this `time`")
}

// period returns a filter with only the times that were given.
func (f *periodFlags) period(cmd *cobra.Command, now time.Time) (history.Filter, error) {
	var since, until flagvalue.Moment
	for _, flag := range []struct {
		name, text string
		moment     *flagvalue.Moment
	}{{"since", f.since, &since}, {"until", f.until, &until}} {
		if !cmd.Flags().Changed(flag.name) {
			continue
		}
		moment, err := flagvalue.ParseTime(flag.text, now)
		if err != nil {
			return history.Filter{}, fmt.Errorf("--%s cannot be %q: %w", flag.name, flag.text, err)
		}
		*flag.moment = moment
	}
	// At 09:00, a period from 08:00 to 10:00 has begun, though the latest 10:00 was yesterday's.
	if until.Dayless && until.Last.Before(since.Time) {
		until.Last = until.Last.AddDate(0, 0, 1)
	}
	if !until.IsZero() && !since.Before(until.Last) {
		return history.Filter{}, fmt.Errorf("--since is %s and --until is %s, which leaves no time between them",
			since.Local().Format(time.DateTime), until.Local().Format(time.DateTime))
	}
	return history.Filter{Since: since.Time, Until: until.Last}, nil
}

// filterFlags pick events, for tail and report.
type filterFlags struct {
	periodFlags
	kinds, reasons, namespaces, workloads []string
}

func (f *filterFlags) registerFilters(cmd *cobra.Command) {
	f.registerPeriod(cmd)
	flags := cmd.Flags()
	flags.Var(flagvalue.NewList(&f.kinds), "kind", "only events of this `kind`")
	flags.Var(flagvalue.NewList(&f.reasons), "reason", "only OOM kills with this `reason`")
	flags.Var(flagvalue.NewList(&f.namespaces), "namespace", "only this Kubernetes `namespace`")
	flags.StringArrayVar(&f.workloads, "workload", nil, "only the workloads of this `name`, or of a pattern such as 'api-*'")
	completeChoices(cmd, "kind", event.Kinds())
	completeChoices(cmd, "reason", event.Reasons())
}

func (f *filterFlags) filter(cmd *cobra.Command, now time.Time) (history.Filter, error) {
	filter, err := f.period(cmd, now)
	if err != nil {
		return filter, err
	}
	filter.Namespaces, filter.Workloads = f.namespaces, f.workloads
	filter.Kinds, err = checkChoices("kind", event.Kinds(), f.kinds...)
	if err != nil {
		return filter, err
	}
	filter.Reasons, err = checkChoices("reason", event.Reasons(), f.reasons...)
	return filter, err
}
