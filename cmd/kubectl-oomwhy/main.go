// Command kubectl-oomwhy is the kubectl plugin that shows the OOM kills of a whole cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/internal/version"
)

// The exit statuses.
const (
	failed      = 1
	incomplete  = 3
	interrupted = 130
)

// errIncomplete ends a command that has printed its answer, and has named the nodes that are missing from it.
var errIncomplete = errors.New("some nodes did not answer")

func main() {
	prepareConsole()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends a command that is stuck.
	status := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return interrupted
	case errors.Is(err, errIncomplete):
		return incomplete
	}
	cli.Say(stderr, strings.Join(strings.Fields(err.Error()), " "))
	return failed
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "kubectl-oomwhy",
		Short:             "Say who was OOM-killed in this cluster, and why",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl oomwhy"},
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		SilenceErrors:     true,
		SilenceUsage:      true,
	}
	root.SetFlagErrorFunc(cli.ExplainFlagError)
	flags := &clusterFlags{}
	flags.register(root)
	root.AddCommand(newTailCommand(flags), newExplainCommand(flags), newReportCommand(flags), &cobra.Command{
		Use:   "version",
		Short: "Print the plugin's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "kubectl-oomwhy %s (%s)\n", version.Version(), version.Revision())
			return err
		},
	})
	return root
}
