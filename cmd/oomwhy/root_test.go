package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// outcome is what a command line printed and its exit status.
type outcome struct {
	stdout, stderr string
	status         int
}

func invoke(ctx context.Context, root *cobra.Command, args ...string) outcome {
	var stdout, stderr strings.Builder
	status := execute(ctx, root, args, &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), status}
}

// refused checks for a failure with one line on stderr that holds want.
func (o outcome) refused(t *testing.T, want string) {
	t.Helper()
	if o.status != 1 || o.stdout != "" || !strings.HasPrefix(o.stderr, "oomwhy: ") ||
		strings.Count(o.stderr, "\n") != 1 || !strings.Contains(o.stderr, want) {
		t.Errorf("got %+v, want a refusal with %q", o, want)
	}
}

func TestErrorsBecomeExitStatuses(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	failing := func(err error) outcome {
		root := newRootCommand()
		root.AddCommand(&cobra.Command{Use: "fail", RunE: func(*cobra.Command, []string) error { return err }})
		return invoke(ctx, root, "fail")
	}
	for err, status := range map[error]int{nil: 0, fmt.Errorf("job: %w", exitError(137)): 137, context.Canceled: 130} {
		if got := failing(err); got != (outcome{status: status}) {
			t.Errorf("%v gives %+v", err, got)
		}
	}
	got := failing(errors.New(screentest.Hostile))
	got.refused(t, `a\x1b[2J`)
	screentest.Safe(t, got.stderr, 0)
}

func TestMistakesGetOneLine(t *testing.T) {
	invoke(t.Context(), newRootCommand(), "tial").refused(t, "Did you mean this? tail")
	invoke(t.Context(), newRootCommand(), "version", "--short").refused(t, "see oomwhy version --help")
}

func TestVersion(t *testing.T) {
	if got := invoke(t.Context(), newRootCommand(), "version"); got.status != 0 || !strings.HasPrefix(got.stdout, "oomwhy devel (revision ") {
		t.Errorf("got %+v", got)
	}
}
