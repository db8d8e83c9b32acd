package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// explainFlagError words an error from parsing the flags for people.
func explainFlagError(cmd *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	}
	flag := invalid.GetFlag()
	return fmt.Errorf("--%s cannot be %q: %s", flag.Name, invalid.GetValue(), adviceFor(flag.Value.Type(), invalid.Unwrap()))
}

// adviceFor replaces the errors of pflag's own types, which name Go functions.
func adviceFor(valueType string, cause error) string {
	if _, ok := errors.AsType[*strconv.NumError](cause); !ok {
		return cause.Error()
	}
	switch {
	case errors.Is(cause, strconv.ErrRange):
		return "that number has too many digits"
	case valueType == "bool":
		return "use true or false"
	case strings.HasPrefix(valueType, "uint"):
		return "use a whole number, 0 or more"
	case strings.HasPrefix(valueType, "int"):
		return "use a whole number, in digits alone"
	}
	return "use a number such as 2 or 0.5"
}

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
