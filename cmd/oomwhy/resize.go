package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/job"
)

func newResizeCommand() *cobra.Command {
	var change job.Resize
	cmd := &cobra.Command{
		Use:     "resize NAME",
		Short:   "Change the resources of a running exec",
		Long:    "Change the resources of a running exec. Those that are not named stay as they are.",
		Example: "  oomwhy resize build --memory-limit 4G --cpus 2",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("resize takes the name of one job, as given to exec --name")
			}
			return nil
		},
	}
	resources := addResourceFlags(cmd)
	cmd.Flags().BoolVar(&change.Force, "force", false, "set a limit below the job's usage, which may kill it")
	cmd.Flags().StringVar(&change.Parent, "parent", "", "the `cgroup` that the job is below, where several have its name")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		change.Name, change.Resources, change.Say = args[0], resources(), func(line string) { cli.Say(cmd.ErrOrStderr(), line) }
		now, err := change.Apply()
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), now)
		}
		return err
	}
	return cmd
}
