package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
)

func newBalloonCommand(host balloonHost) *cobra.Command {
	plan := balloon{Step: 64 << 20, Host: host}
	cmd := &cobra.Command{
		Use:   "balloon SIZE",
		Short: "Grow resident memory step by step, to try out a limit",
		Long: "Grow resident memory step by step, and exit 0 if still alive at SIZE.\n" +
			"Run it under a limit: without one it can run the whole node out of memory.",
		Example: "  oomwhy exec --memory-limit 48M -- oomwhy balloon 256M",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return errors.New("balloon takes one size, such as 256M")
			}
			plan.Size, err = cli.ParseSize(args[0])
			if err != nil {
				return err
			}
			plan.Progress, plan.Warnings = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return plan.Inflate(cmd.Context())
		},
	}
	cmd.Flags().Var((*cli.Size)(&plan.Step), "step", "how much to grow at a time")
	cmd.Flags().Var(cli.NewDuration(&plan.Interval, time.Second), "interval", "time between steps; 0 for none")
	cmd.Flags().Var(cli.NewDuration(&plan.Hold, 0), "hold", "how long to keep the memory once grown")
	return cmd
}
