package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/cmd/internal/report"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/lookup"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/exporter/render"
)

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
	filter, err := o.filter(cmd, time.Now())
	if err != nil {
		return err
	}
	b := cli.NewReport(filter)
	if cmd.Flags().Changed("from") {
		err = savedEvents(cmd, o.from).Tail(cmd.Context(), lookup.Query{Filter: filter, Last: lookup.All}, b.Add)
	} else {
		err = o.addNode(cmd, b, filter)
	}
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if o.json {
		return cli.PrintJSON(out, b.Report())
	}
	// Whoever names a workload wants its size, whether or not it should change.
	_, err = io.WriteString(out, b.Report().Text(render.StyleOf(out), o.all || len(filter.Workloads) > 0))
	return err
}

// addNode adds this node's events and its history.
func (o *reportOptions) addNode(cmd *cobra.Command, b *report.Builder, filter pick.Filter) error {
	if err := cli.CompleteReport(b, &filter, time.Now()); err != nil {
		return err
	}
	node := o.finder(cmd.ErrOrStderr())
	if err := node.Tail(cmd.Context(), lookup.Query{Filter: filter, Last: lookup.All}, b.Add); err != nil {
		return err
	}
	stored, err := storedNeeds(cmd.Context(), node, filter)
	if err == nil {
		b.AddHistory(stored)
	}
	return err
}

// storedNeeds returns the history of the workloads that pass the filter.
func storedNeeds(ctx context.Context, node *lookup.Finder, filter pick.Filter) ([]*history.Series, error) {
	stored, err := node.Needs(ctx, history.Behind(filter.Since, filter.Until, time.Now()))
	if err != nil {
		return nil, err
	}
	if stored.Damaged+stored.Unnamed > 0 {
		node.Notice(fmt.Sprintf("the history has %s, and %s without a name; the rest is used",
			event.FormatCount(stored.Damaged, "damaged line", "damaged lines"), event.FormatCount(stored.Unnamed, "workload", "workloads")))
	}
	if stored.Newer > 0 {
		node.Notice("a part of the history is in a newer format and is left out: use the daemon's own version of oomwhy")
	}
	return slices.DeleteFunc(stored.Series, func(s *history.Series) bool { return !filter.MatchWorkload(&s.Workload) }), nil
}
