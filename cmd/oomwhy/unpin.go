package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const defaultPinDir = "/sys/fs/bpf/oomwhy"

func newUnpinCommand() *cobra.Command {
	var dir, daemonSet string
	var stay bool
	cmd := &cobra.Command{
		Use:   "unpin",
		Short: "Remove the programs that --pin-dir left in the kernel",
		Long:  "Remove the programs that --pin-dir left in the kernel. Kills that they recorded and no daemon has read go with them. Stop the daemon first.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("await-daemonset") {
				return awaitUnpinning(cmd, daemonSet)
			}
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
	cmd.Flags().StringVar(&daemonSet, "await-daemonset", "", "in a pod: unpin nothing, but wait until the DaemonSet `NAMESPACE/NAME` has unpinned each node, and delete it if interrupted")
	cmd.MarkFlagsMutuallyExclusive("await-daemonset", "pin-dir")
	cmd.MarkFlagsMutuallyExclusive("await-daemonset", "stay")
	return cmd
}

// awaitUnpinning is the Job that `helm uninstall` waits for. The image has no kubectl to do it with.
func awaitUnpinning(cmd *cobra.Command, daemonSet string) error {
	namespace, name, _ := strings.Cut(daemonSet, "/")
	if namespace == "" || name == "" || strings.Contains(name, "/") {
		return fmt.Errorf("--await-daemonset: %q is not NAMESPACE/NAME", daemonSet)
	}
	client, err := kube.NewClient(kube.Config{})
	if err != nil {
		// The client's own error would recommend flags that only `run` has.
		return errors.New("--await-daemonset works only in a pod that has a service account's token; elsewhere, use kubectl rollout status")
	}
	err = client.AwaitDaemonSet(cmd.Context(), namespace, name, func(state string) { fmt.Fprintln(cmd.OutOrStdout(), render.Text(state)) })
	if err != nil {
		// The Job has run out of time. Before 3.19, Helm then deletes only the Job, and the DaemonSet would stay on every node.
		err = errors.Join(err, client.DeleteDaemonSet(cmd.Context(), namespace, name))
	}
	return err
}
