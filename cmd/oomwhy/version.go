package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "oomwhy %s (revision %s, %s, %s/%s)\n",
				version.Version(), version.Revision(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
