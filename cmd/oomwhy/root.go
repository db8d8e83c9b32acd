package main

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/collector/source"
)

const (
	defaultSocket   = "/run/oomwhy/oomwhy.sock"
	defaultStateDir = "/var/lib/oomwhy"
)

// interrupted is the status that a shell gives for Ctrl-C.
const interrupted = 130

// exitError ends the program with that status and no message.
type exitError int

func (e exitError) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// newRootCommand sets no cobra template and no Version field: a custom template
// would make the linker keep every exported method, which the daemon pays for.
func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "oomwhy",
		Short:         "Say who was OOM-killed on this node, and why",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(cli.ExplainFlagError)
	root.AddCommand(
		newRunCommand(),
		newStatusCommand(),
		newTailCommand(),
		newExplainCommand(),
		newProfileCommand(),
		newReportCommand(),
		newTopCommand(),
		newBalloonCommand(balloonKernel{}),
		newExecCommand(),
		newResizeCommand(),
		newDoctorCommand(),
		newUnpinCommand(),
		newVersionCommand(),
		newAnswerCommand(),
	)
	return root
}

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, root *cobra.Command, args []string, stdout, stderr io.Writer) int {
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitError](err); ok {
		return int(status)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return interrupted
	}
	message := source.OneLine(err)
	if cmd == root { // Cobra lays out its "Did you mean" over several lines.
		message = strings.Join(strings.Fields(err.Error()), " ")
	}
	cli.Say(stderr, message)
	return 1
}
