package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/history"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/exporter/api"
)

// clientFlags say where the daemon and its journal are.
type clientFlags struct{ socket, stateDir string }

func (f *clientFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.socket, "socket", defaultSocket, "the daemon's socket")
	cmd.Flags().StringVar(&f.stateDir, "state-dir", defaultStateDir, "where past events are read with the daemon down")
}

func (f *clientFlags) client() *api.Client { return api.NewClient(f.socket) }

func (f *clientFlags) history(notices io.Writer) *history.History {
	return &history.History{Client: f.client(), StateDir: f.stateDir, Notice: func(text string) { say(notices, text) }}
}

// printJSON writes v as one line, in one write.
func printJSON(out io.Writer, v any) error {
	line, err := render.JSON(v)
	if err == nil {
		_, err = out.Write(line)
	}
	return err
}

// checkChoices refuses the first of a flag's values that is not valid.
func checkChoices[S ~string](flag string, valid []S, values ...string) ([]S, error) {
	var chosen []S
	for _, value := range values {
		if !slices.Contains(valid, S(value)) {
			return nil, fmt.Errorf("--%s cannot be %q: use %s", flag, value, render.Choices(valid))
		}
		chosen = append(chosen, S(value))
	}
	return chosen, nil
}

// completeChoices offers a flag's valid values to the shell.
func completeChoices[S ~string](cmd *cobra.Command, flag string, valid []S) {
	var words []string
	for _, value := range valid {
		words = append(words, string(value))
	}
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
