package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/history"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/report"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/needs"
	"github.com/oomwhy/oomwhy/exporter/api"
)

const defaultReportPeriod = 24 * time.Hour

type reportOptions struct {
	clientFlags
	fromFlag
	filterFlags
	json, all bool
}

func newReportCommand() *cobra.Command {
	var o reportOptions
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up a period: kills, leaks, and a size for each limit",
		Long: "Print what was killed, evicted or starved in a period, the last 24 hours unless\n" +
			"told otherwise. Then print the workloads that leak, and a request and a limit\n" +
			"for those that are too small or waste memory, from up to 14 days of history.\n" +
			"With the daemon down, all this is read from its state directory. With --from,\n" +
			"the report is on all that a kernel log or saved events hold.",
		Example: "  oomwhy report\n  oomwhy report --since 1w --namespace shop\n  oomwhy report --since 22:00 --until 06:00\n" +
			"  cat node-*.jsonl | oomwhy report --from -",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.register(cmd)
	o.registerFrom(cmd)
	o.registerFilters(cmd)
	cmd.Flags().BoolVar(&o.json, "json", false, "print every workload as JSON")
	cmd.Flags().BoolVar(&o.all, "all", false, "print every row, and a size for every workload")
	return cmd
}

func (o *reportOptions) run(cmd *cobra.Command) error {
	now := time.Now()
	filter, err := o.filter(cmd, now)
	if err != nil {
		return err
	}
	// The kinds and reasons of events say nothing about a workload that had none.
	b := &report.Builder{Since: filter.Since, Until: filter.Until, OnlyEvents: len(filter.Kinds)+len(filter.Reasons) > 0}
	add := func(e *event.Event) error {
		b.Add(e)
		return nil
	}
	if cmd.Flags().Changed("from") {
		err = savedEvents(cmd, o.from).Tail(cmd.Context(), history.Query{Filter: filter, Last: history.All}, add)
	} else {
		if b.Until.IsZero() || b.Until.After(now) {
			b.Until = now
		}
		b.Since = cmp.Or(b.Since, b.Until.Add(-defaultReportPeriod))
		filter.Since = b.Since
		err = o.addNode(cmd, b, filter, add)
	}
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if o.json {
		return printJSON(out, b.Report())
	}
	// Whoever names a workload wants its size, whether or not it should change.
	_, err = io.WriteString(out, b.Report().Text(render.StyleOf(out), o.all || len(filter.Workloads) > 0))
	return err
}

// addNode adds this node's events and its history.
func (o *reportOptions) addNode(cmd *cobra.Command, b *report.Builder, filter history.Filter, add func(*event.Event) error) error {
	if b.Since.After(b.Until) {
		return fmt.Errorf("--since is %s, which is still to come", b.Since.Local().Format(time.DateTime))
	}
	if len(filter.Kinds) == 0 {
		filter.Kinds = report.Kinds()
	}
	node := o.history(cmd.ErrOrStderr())
	if err := node.Tail(cmd.Context(), history.Query{Filter: filter, Last: history.All}, add); err != nil {
		return err
	}
	stored, err := node.Needs(cmd.Context(), needs.Query{Until: filter.Until})
	if errors.Is(err, api.ErrOldDaemon) {
		node.Notice(err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	if stored.Damaged+stored.Unnamed > 0 {
		node.Notice(fmt.Sprintf("the history has %s, and %s without a name; the rest is used",
			render.Count(stored.Damaged, "damaged line", "damaged lines"), render.Count(stored.Unnamed, "workload", "workloads")))
	}
	if stored.Newer > 0 {
		node.Notice("a part of the history is in a newer format and is left out: use the daemon's own version of oomwhy")
	}
	b.AddHistory(slices.DeleteFunc(stored.Series, func(s *needs.Series) bool { return !filter.MatchWorkload(&s.Workload) }))
	return nil
}
