package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/top"
	"github.com/oomwhy/oomwhy/exporter/render"
)

func newTopCommand() *cobra.Command {
	var where clientFlags
	var order, filter string
	var all bool
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch workloads live, those most at risk first",
		Long: "Watch each workload's working set against its request and limit. FULL is the\n" +
			"time to the limit at the present growth. Off a terminal, the table prints once.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := cli.CheckChoices("sort", top.Orders(), order); err != nil {
				return err
			}
			// A notice on stderr would land in the middle of the screen.
			past := where.finder(io.Discard)
			view := top.Top{
				Status: past.Client.Status, LastEvent: past.LastOf, Inspect: past.Client.Inspect,
				Order: top.Order(order), Filter: filter, All: all,
			}
			return view.Run(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	where.register(cmd)
	cmd.Flags().StringVar(&order, "sort", string(top.ByRisk), render.Choices(top.Orders()))
	cmd.Flags().StringVar(&filter, "filter", "", "only workloads with this `text` in their name or cgroup")
	cmd.Flags().BoolVar(&all, "all", false, allUsage)
	cli.CompleteChoices(cmd, "sort", top.Orders())
	return cmd
}
