// Package cli holds the flags and the messages that oomwhy and its kubectl plugin share.
//
// Its flag types read sizes, durations, times, lists and amounts of CPU as people
// type them. Each is a pflag.Value, whose errors say what to write instead and
// leave it to the caller to name the flag and quote the text.
package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/oomwhy/oomwhy/exporter/render"
)

// Say writes one line about oomwhy itself, as opposed to a command's output.
func Say(stderr io.Writer, message string) {
	fmt.Fprintln(stderr, "oomwhy:", render.Text(message))
}

// PrintJSON writes v as one line, in one write.
func PrintJSON(out io.Writer, v any) error {
	line, err := render.JSON(v)
	if err == nil {
		_, err = out.Write(line)
	}
	return err
}

// ExplainFlagError words an error from parsing the flags for people.
func ExplainFlagError(cmd *cobra.Command, err error) error {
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
