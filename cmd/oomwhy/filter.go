package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/internal/pick"
)

// filterFlags pick events, for tail and report.
type filterFlags struct {
	flags      cli.FilterFlags
	namespaces []string
}

func (f *filterFlags) registerFilters(cmd *cobra.Command) {
	f.flags.RegisterFilters(cmd)
	cmd.Flags().Var(cli.NewList(&f.namespaces), "namespace", "only this Kubernetes `namespace`")
}

func (f *filterFlags) filter(cmd *cobra.Command, now time.Time) (pick.Filter, error) {
	filter, err := f.flags.Filter(cmd, now)
	filter.Namespaces = f.namespaces
	return filter, err
}
