package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/explain"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/collector/event"
)

type explainOptions struct {
	clientFlags
	format string
	json   bool
}

func explainFormats() []string { return []string{"text", "mesos"} }

func newExplainCommand() *cobra.Command {
	var o explainOptions
	cmd := &cobra.Command{
		Use:   "explain [SEQ or NAME]",
		Short: "Print the post-mortem of a kill",
		Long: "Print the post-mortem of the latest kill, of the event SEQ, or of the latest\n" +
			"kill in the workload NAME. With the daemon down it is read from the journal.",
		Example: "  oomwhy explain\n  oomwhy explain 41\n  oomwhy explain shop/api-0",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, strings.Join(args, "")) },
	}
	o.register(cmd)
	cmd.Flags().StringVar(&o.format, "format", "text", "text, or mesos for Apache Mesos's message")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the whole event as JSON")
	completeChoices(cmd, "format", explainFormats())
	return cmd
}

func (o *explainOptions) run(cmd *cobra.Command, subject string) error {
	if _, err := checkChoices("format", explainFormats(), o.format); err != nil {
		return err
	}
	if o.json && cmd.Flags().Changed("format") {
		return errors.New("give --json or --format, not both")
	}
	e, err := o.history(cmd.ErrOrStderr()).Find(cmd.Context(), subject)
	out := cmd.OutOrStdout()
	switch {
	case err != nil:
		return err
	case o.json:
		return printJSON(out, e)
	case o.format == "mesos":
		return printMesos(out, cmd.ErrOrStderr(), e)
	}
	_, err = fmt.Fprintln(out, strings.Join(explain.Lines(e, render.StyleOf(out)), "\n"))
	return err
}

func printMesos(out, notices io.Writer, e *event.Event) error {
	message, err := explain.Mesos(e)
	if err != nil {
		return err
	}
	if e.Limitation != nil && e.Limitation.Reason != event.ReasonLimitExceeded {
		say(notices, fmt.Sprintf("Mesos words every OOM kill as an exceeded limit; the verdict here is %s", e.Limitation.Reason))
	}
	_, err = io.WriteString(out, message)
	return err
}
