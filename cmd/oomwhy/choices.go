package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
)

// These are the commands' short names for what they share with the kubectl plugin.

func checkChoices[S ~string](flag string, valid []S, values ...string) ([]S, error) {
	return cli.CheckChoices(flag, valid, values...)
}

func completeChoices[S ~string](cmd *cobra.Command, flag string, valid []S) {
	cli.CompleteChoices(cmd, flag, valid)
}

func explainFlagError(cmd *cobra.Command, err error) error { return cli.ExplainFlagError(cmd, err) }

func printJSON(out io.Writer, v any) error { return cli.PrintJSON(out, v) }
