package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/exporter/render"
)

// CheckChoices refuses the first of a flag's values that is not valid.
func CheckChoices[S ~string](flag string, valid []S, values ...string) ([]S, error) {
	var chosen []S
	for _, value := range values {
		if !slices.Contains(valid, S(value)) {
			return nil, fmt.Errorf("--%s cannot be %q: use %s", flag, value, render.Choices(valid))
		}
		chosen = append(chosen, S(value))
	}
	return chosen, nil
}

// CompleteChoices offers a flag's valid values to the shell.
func CompleteChoices[S ~string](cmd *cobra.Command, flag string, valid []S) {
	var words []string
	for _, value := range valid {
		words = append(words, string(value))
	}
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
