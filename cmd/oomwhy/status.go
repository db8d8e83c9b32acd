package main

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const allUsage = "also list idle mounts, sockets and pause containers"

func newStatusCommand() *cobra.Command {
	var where clientFlags
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the sources in use and each workload's memory",
		Long: "Show the sources in use, and each workload's memory, pressure counters and last\n" +
			"OOM kill. The exit status is 1 until the daemon is ready.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := where.client().Status(cmd.Context())
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if asJSON {
				return cli.PrintJSON(out, status)
			}
			screen := render.Status
			if all {
				screen = render.WholeStatus
			}
			_, err = io.WriteString(out, screen(status, time.Now(), render.StyleOf(out)))
			return err
		},
	}
	where.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&all, "all", false, allUsage+"; JSON always has them")
	return cmd
}
