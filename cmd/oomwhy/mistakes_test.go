package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// parseOnly has the real commands' flags and arguments, and runs nothing.
func parseOnly() *cobra.Command {
	root := newRootCommand()
	for _, cmd := range root.Commands() {
		cmd.RunE = func(*cobra.Command, []string) error { return nil }
	}
	return root
}

func eachFlag(visit func(command string, flag *pflag.Flag)) {
	for _, cmd := range parseOnly().Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { visit(cmd.Name(), flag) })
	}
}

func TestMistypedFlags(t *testing.T) {
	for line, want := range map[string]string{
		"tail --after -1":                   `--after cannot be "-1": use a whole number, 0 or more`,
		"tail --after 99999999999999999999": "too many digits",
		"tail -n ten":                       `--lines cannot be "ten": use a whole number`,
		"run --pressure=maybe":              "use true or false",
		"run --pressure false":              `unknown command "false" for "oomwhy run"`,
		"tail -f web":                       `unknown command "web" for "oomwhy tail"`,
		"resize --force build other":        "the name of one job",
		"resize build --cpus half":          "0.5 or 500m",
	} {
		invoke(t.Context(), parseOnly(), strings.Fields(line)...).refused(t, want)
	}
}

func TestAWordAfterABooleanFlagCanBeAnArgument(t *testing.T) {
	d := screentest.NewDaemon(t).Start(screentest.Events()...)
	if got := ask(t.Context(), d, "explain --json 1").seqs(t); got != "1" {
		t.Errorf("got event %s", got)
	}
}

func TestNoFlagAnswersInGo(t *testing.T) {
	eachFlag(func(command string, flag *pflag.Flag) {
		if strings.HasPrefix(flag.Value.Type(), "string") {
			return
		}
		got := invoke(t.Context(), parseOnly(), command, "--"+flag.Name+"=x")
		if got.status == 0 || !strings.Contains(got.stderr, "--"+flag.Name+` cannot be "x": `) || strings.Contains(got.stderr, "strconv") {
			t.Errorf("%s --%s: %+v", command, flag.Name, got)
		}
	})
}

func TestEveryDurationAndListHasTheSharedType(t *testing.T) {
	eachFlag(func(command string, flag *pflag.Flag) {
		_, isDuration := flag.Value.(*cli.Duration)
		_, isList := flag.Value.(*cli.List)
		if kind := flag.Value.Type(); (kind == "duration") != isDuration || (kind == "stringSlice") != isList {
			t.Errorf("%s --%s is a %T: use package cli", command, flag.Name, flag.Value)
		}
	})
}
