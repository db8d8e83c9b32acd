package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
)

const defaultPinDir = "/sys/fs/bpf/oomwhy"

func newUnpinCommand() *cobra.Command {
	var dir string
	var stay bool
	cmd := &cobra.Command{
		Use:   "unpin",
		Short: "Remove the programs that --pin-dir left in the kernel",
		Long:  "Remove the programs that --pin-dir left in the kernel. Kills that they recorded and no daemon has read go with them. Stop the daemon first.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			removed, err := bpf.Unpin(dir)
			if errors.Is(err, bpf.ErrPinDirInUse) {
				return fmt.Errorf("a running daemon uses %s, so nothing was removed: stop the daemon first", dir)
			}
			if err != nil {
				return fmt.Errorf("unpin, which needs root: %w", err)
			}
			if removed == 0 {
				fmt.Fprintln(cmd.OutOrStdout(), "Nothing is pinned in", render.Text(dir))
			} else {
				fmt.Fprintln(cmd.OutOrStdout(), "Removed the programs pinned in", render.Text(dir))
			}
			if stay {
				<-cmd.Context().Done()
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&dir, "pin-dir", defaultPinDir, "the directory that the daemon was given")
	cmd.Flags().BoolVar(&stay, "stay", false, "keep running afterwards, as a DaemonSet's pod must")
	return cmd
}
