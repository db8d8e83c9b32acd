package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// waitDelay is how long a login plugin or a wrapper's child may keep kubectl's pipes open after it.
	waitDelay = time.Second
	// promptDelay is how long kubectl may run before what it says is taken to be a request to log in.
	promptDelay = 2 * time.Second
)

// Kubectl is a kubectl program and the flags that choose its cluster and user.
type Kubectl struct {
	Path  string
	Flags []string
	// Stdin and Stderr are the user's, for logging in. Either may be nil.
	Stdin  io.Reader
	Stderr io.Writer
}

// silenceError is the error of a command that printed nothing for so long.
type silenceError time.Duration

func (s silenceError) Error() string { return fmt.Sprintf("silent for %v", time.Duration(s)) }

func (k *Kubectl) command(ctx context.Context, args []string, stderr *complaints) *exec.Cmd {
	cmd := exec.CommandContext(ctx, k.Path, slices.Concat(k.Flags, args)...)
	cmd.Stderr, cmd.WaitDelay = stderr, waitDelay
	return cmd
}

// Output runs a command to its end.
func (k *Kubectl) Output(ctx context.Context, args ...string) ([]byte, error) {
	unattended := Kubectl{Path: k.Path, Flags: k.Flags}
	return unattended.attendedOutput(ctx, args...)
}

// attendedOutput is Output for the first command that reaches the cluster. The user can answer a login plugin meanwhile.
func (k *Kubectl) attendedOutput(ctx context.Context, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	var stderr complaints
	cmd := k.command(ctx, args, &stderr)
	cmd.Stdin, cmd.Stdout = k.Stdin, &stdout
	prompt := time.AfterFunc(promptDelay, func() { stderr.showTo(k.Stderr) })
	defer prompt.Stop()
	err := cmd.Run()
	return stdout.Bytes(), k.failure(ctx, err, &stderr)
}

// Lines passes on each line that a command prints, until yield fails. The line is valid only during the call.
// Unless patience is 0, the command is stopped when it has printed no line for that long.
func (k *Kubectl) Lines(ctx context.Context, patience time.Duration, args []string, yield func([]byte) error) (overlong int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var stderr complaints
	cmd := k.command(ctx, args, &stderr)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, k.failure(ctx, err, &stderr)
	}
	// If kubectl is a wrapper, its child would keep the pipe open.
	context.AfterFunc(ctx, func() { stdout.Close() })
	if patience == 0 {
		patience = 1<<63 - 1
	}
	silence := time.AfterFunc(patience, func() { cancel(silenceError(patience)) })
	defer silence.Stop()
	lines := event.NewLineScanner(stdout, &overlong)
	for lines.Scan() && ctx.Err() == nil {
		// Time spent behind a pager is not the node's silence.
		silence.Stop()
		if err := yield(lines.Bytes()); err != nil {
			cancel(err)
		}
		silence.Reset(patience)
	}
	if err := lines.Err(); err != nil {
		cancel(err)
	}
	return overlong, k.failure(ctx, cmd.Wait(), &stderr)
}

func (k *Kubectl) failure(ctx context.Context, err error, stderr *complaints) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		return fmt.Errorf("cannot run kubectl (%w): put it on the PATH, or name it with --kubectl", err)
	}
	if reason := stderr.reason(); reason != "" {
		return kubectlError(reason)
	}
	return kubectlError("kubectl failed with " + err.Error())
}
