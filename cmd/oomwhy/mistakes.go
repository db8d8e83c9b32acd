package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// booleanWords gives the value that each way to say yes or no stands for.
var booleanWords = map[string]string{
	"true": "true", "yes": "true", "on": "true", "1": "true",
	"false": "false", "no": "false", "off": "false", "0": "false",
}

// explainStrayWord improves the error of a command line such as "run --pressure
// false", where the word after a boolean flag was taken as an argument.
func explainStrayWord(cmd *cobra.Command, line []string, err error) error {
	arguments := cmd.Flags().Args()
	refused := cmd.ValidateArgs(arguments) != nil
	for i := 1; i < len(line); i++ {
		flag, word := booleanFlag(cmd, line[i-1]), line[i]
		if flag == nil || !slices.Contains(arguments, word) {
			continue
		}
		value, isBoolean := booleanWords[strings.ToLower(word)]
		switch {
		case refused && isBoolean:
			return fmt.Errorf("--%s takes its value after an equals sign: write --%[1]s=%s", flag.Name, value)
		case refused && cmd.ValidateArgs([]string{word}) != nil:
			return fmt.Errorf("--%s takes no word after it, and %s takes no arguments: leave out %q", flag.Name, cmd.CommandPath(), word)
		case word == value:
			// It is also a valid name, so the command has tried it as one.
			return fmt.Errorf("%w; to set the flag, write --%s=%s", err, flag.Name, value)
		}
	}
	return err
}

// booleanFlag returns the boolean flag that a word of the command line ends with, or nil.
func booleanFlag(cmd *cobra.Command, word string) *pflag.Flag {
	var flag *pflag.Flag
	if name, isLong := strings.CutPrefix(word, "--"); isLong {
		flag = cmd.Flags().Lookup(name)
	} else if len(word) == 2 && word[0] == '-' {
		flag = cmd.Flags().ShorthandLookup(word[1:])
	}
	if flag == nil || flag.Value.Type() != "bool" {
		return nil
	}
	return flag
}

// checkPath refuses a path that does not exist or is of the wrong kind. An empty
// one stands for the flag's default.
func checkPath(flag, path string, wantDir bool, wanted string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	var cause string
	switch {
	case errors.Is(err, fs.ErrNotExist):
		cause = "it does not exist"
	case err != nil:
		cause = errors.Unwrap(err).Error()
	case wantDir && !info.IsDir():
		cause = "it is not a directory"
	case !wantDir && info.IsDir():
		cause = "it is a directory"
	default:
		return nil
	}
	return fmt.Errorf("--%s cannot be %q: %s; name %s", flag, path, cause, wanted)
}
