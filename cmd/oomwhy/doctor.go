package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/daemon"
	"github.com/oomwhy/oomwhy/exporter/api"
	"github.com/oomwhy/oomwhy/exporter/render"
)

func newDoctorCommand() *cobra.Command {
	var cgroupfs, procfs string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what this host supports, why not, and the fix",
		Long:  "Show what this host supports, why not, and the fix. It leaves nothing changed, and exits 0 if kills can be seen.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			// Only a running daemon knows how its unwinder has fared, and there need be none.
			status, _ := api.NewClient(defaultSocket).Status(cmd.Context())
			report, out := daemon.Examine(cgroupfs, procfs, status), cmd.OutOrStdout()
			if asJSON {
				err = cli.PrintJSON(out, report)
			} else {
				_, err = io.WriteString(out, report.Text(render.StyleOf(out)))
			}
			if err == nil && !report.KillsVisible {
				return exitError(1)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	registerPaths(cmd, &cgroupfs, &procfs)
	return cmd
}
