package main

import (
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/cmd/kubectl-oomwhy/internal/fleet"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// Tests shrink these.
var (
	// mostPoints bounds the history that is held, at 32 bytes a point.
	mostPoints = 32 << 20
	// largestRows bounds the rows that events make, in bytes.
	largestRows = 256 << 20
)

// pointsPerSeries is what a series' names and its row take, counted in points.
const pointsPerSeries = 48

type reportOptions struct {
	*clusterFlags
	cli.FilterFlags
	all bool
}

func newReportCommand(cluster *clusterFlags) *cobra.Command {
	o := reportOptions{clusterFlags: cluster}
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up a period: kills, leaks, and a size for each limit",
		Long: "Print what was killed, evicted or starved in a period, the last 24 hours unless\n" +
			"told otherwise, what leaks, and what each request and limit should be. The\n" +
			"replicas of a Deployment or another owner share one row, whatever their nodes.",
		Example: "  kubectl oomwhy report -n shop\n  kubectl oomwhy report -A --since 1w --json",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.RegisterFilters(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "print every row, and a size for every workload")
	return cmd
}

func (o *reportOptions) run(cmd *cobra.Command) error {
	now := time.Now()
	filter, err := o.Filter(cmd, now)
	if err != nil {
		return err
	}
	b := cli.NewReport(filter)
	if err := cli.CompleteReport(b, &filter, now); err != nil {
		return err
	}
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	b.Cluster, filter.Namespaces = true, c.namespaces
	b.MaxBytes = largestRows
	points := 0
	round, err := c.askAll(cmd.Context(), pick.Request{Filter: filter, History: true}, func(a *fleet.Answer) error {
		for _, e := range a.Events {
			if err := b.Add(e.Event); err != nil {
				return err
			}
		}
		if !a.FromLog {
			b.AddHistory(a.History)
		}
		for _, series := range a.History {
			points += pointsPerSeries + len(series.Points)
		}
		if points > mostPoints {
			return errors.New("the history of so many workloads takes more than 1 GiB: ask for fewer with -n, --workload or --node")
		}
		return nil
	})
	if err != nil {
		return err
	}
	r, out := b.Report(), cmd.OutOrStdout()
	r.UnansweredNodes = slices.Sorted(maps.Keys(round.Missing))
	if o.json {
		err = cli.PrintJSON(out, r)
	} else {
		_, err = io.WriteString(out, r.Text(render.StyleOf(out), o.all || len(filter.Workloads) > 0))
	}
	if err != nil {
		return err
	}
	if len(r.Workloads) == 0 && !o.json {
		c.Notice("no workload is on record" + c.where())
	}
	return c.finish(round)
}
