package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/internal/explain"
	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/lookup"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source/saved"
	"github.com/oomwhy/oomwhy/exporter/api"
	"github.com/oomwhy/oomwhy/exporter/render"
)

type explainOptions struct {
	clientFlags
	fromFlag
	period cli.PeriodFlags
	// past gives what came before an event, from the source that find took it from.
	past func(*event.Event) explain.Past
	// profile gives a kill's profile from that source, or nil.
	profile func(*event.Event) (*event.Event, error)
	// later is what has become of the name that was asked for since its event, or nil.
	later  *pick.Sequel
	format string
	json   bool
}

func explainFormats() []string { return []string{"text", "mesos", "pprof"} }

func newExplainCommand() *cobra.Command {
	var o explainOptions
	cmd := &cobra.Command{
		Use:   "explain [SEQ or NAME]",
		Short: "Print the post-mortem of a kill",
		Long: "Print the post-mortem of the latest kill, of the event SEQ, or of the workload\n" +
			"NAME: how its latest run ended, or what it holds now. With the daemon down it is\n" +
			"read from the journal. If no kill is on record, or no daemon has ever run, it is\n" +
			"read from this boot's kernel log.",
		Example: "  oomwhy explain\n  oomwhy explain 41\n  oomwhy explain shop/api-0\n  oomwhy explain --from /var/log/kern.log.2.gz\n" +
			"  journalctl -k -b -1 | oomwhy explain --from -\n  oomwhy explain --format pprof >kill.pprof",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, strings.Join(args, "")) },
	}
	o.register(cmd)
	o.registerFrom(cmd)
	o.period.Register(cmd)
	cmd.Flags().StringVar(&o.format, "format", "text", "text, mesos for Apache Mesos's message, or pprof for the kill's profile")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the whole event as JSON")
	cli.CompleteChoices(cmd, "format", explainFormats())
	return cmd
}

func (o *explainOptions) run(cmd *cobra.Command, subject string) error {
	if _, err := cli.CheckChoices("format", explainFormats(), o.format); err != nil {
		return err
	}
	if o.json && cmd.Flags().Changed("format") {
		return errors.New("give --json or --format, not both")
	}
	out := cmd.OutOrStdout()
	if o.format == "pprof" && render.Terminal(out) != nil {
		return errors.New("--format pprof is not text: send it to a file, as in oomwhy explain --format pprof >kill.pprof")
	}
	e, err := o.find(cmd, subject)
	text := !o.json && o.format == "text"
	if live, running := errors.AsType[runningError](err); running && text {
		_, err = fmt.Fprintf(out, "%s.\n\n%s\n", render.Text(live.Error()), strings.Join(explain.Live(live.now, render.StyleOf(out)), "\n"))
		return err
	}
	if o.later != nil && !text {
		cli.Say(cmd.ErrOrStderr(), o.later.Sentence(e, time.Now())+" This event is from before.")
	}
	switch {
	case err != nil:
		return err
	case o.json:
		return cli.PrintJSON(out, e)
	case o.format == "mesos":
		return printMesos(out, cmd.ErrOrStderr(), e)
	case o.format == "pprof":
		return o.printPprof(out, e)
	}
	_, err = fmt.Fprintln(out, strings.Join(explain.ForName(o.later, o.past(e), e, "oomwhy explain ", render.StyleOf(out)), "\n"))
	return err
}

// runningError is find's answer for a live workload that has had no event.
type runningError struct{ now *event.WorkloadDetail }

func (e runningError) Error() string {
	return e.now.Workload.DisplayName() + " is running, and has no event on record"
}

// bootLog is the source that explain turns to by itself. Tests replace it.
var bootLog = saved.Kernel

func (o *explainOptions) find(cmd *cobra.Command, subject string) (*event.Event, error) {
	within, err := o.period.Period(cmd, time.Now())
	if err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("from") {
		source := savedEvents(cmd, o.from)
		source.Within = within
		return o.findSaved(cmd.Context(), source, subject)
	}
	node := o.finder(cmd.ErrOrStderr())
	node.Within, o.past = within, func(e *event.Event) explain.Past { return pastOnNode(cmd.Context(), node, e) }
	o.profile = func(e *event.Event) (*event.Event, error) { return node.ProfileOf(cmd.Context(), e) }
	e, err := node.Find(cmd.Context(), subject)
	// A seq or a period asks for the past.
	byName := subject != "" && !within.HasPeriod() && (e == nil || subject != fmt.Sprint(e.Seq))
	if err == nil && byName {
		o.later = node.LaterThan(cmd.Context(), e)
	}
	missing, mayBeLogged := errors.AsType[lookup.NotOnRecord](err)
	if !mayBeLogged {
		return e, err
	}
	// The log's own notices make sense only after the one that says why it was read.
	var notices []string
	log := &lookup.Saved{Sources: []string{bootLog}, Within: within, Notice: func(text string) { notices = append(notices, text) }}
	e, logErr := o.findSaved(cmd.Context(), log, subject)
	var now *event.WorkloadDetail
	if byName {
		now = node.Live(cmd.Context(), subject)
	}
	switch {
	case logErr != nil && now != nil:
		return nil, runningError{now}
	case logErr != nil && byName && missing.NoSuchName:
		return nil, node.NoSuchName(cmd.Context(), subject)
	case logErr != nil && errors.Is(err, api.ErrNoDaemon):
		// This is a new user's first command, and what the log holds is the answer to it.
		return nil, fmt.Errorf("%w. Also, %w", logErr, err)
	case logErr != nil:
		return nil, fmt.Errorf("%w; %w", err, logErr)
	case now != nil && e.Workload != nil:
		cli.Say(cmd.ErrOrStderr(), now.Workload.DisplayName()+" is running now")
	}
	cli.Say(cmd.ErrOrStderr(), missing.Why+", so this is read from this boot's kernel log")
	for _, notice := range notices {
		cli.Say(cmd.ErrOrStderr(), notice)
	}
	return e, nil
}

func (o *explainOptions) findSaved(ctx context.Context, source *lookup.Saved, subject string) (*event.Event, error) {
	o.past = func(e *event.Event) explain.Past { return pastInSaved(source, e) }
	o.profile = func(e *event.Event) (*event.Event, error) { return source.ProfileOf(e), nil }
	return source.Find(ctx, subject)
}

// printPprof writes a kill's profile, or the event itself if that is a profile.
func (o *explainOptions) printPprof(out io.Writer, e *event.Event) error {
	if e.Profile != nil {
		return explain.WritePprof(out, e)
	}
	profile, err := o.profile(e)
	if err != nil {
		return err
	}
	if profile == nil {
		return explain.WhyNoProfile(e, time.Now())
	}
	return explain.WritePprof(out, profile)
}

func printMesos(out, notices io.Writer, e *event.Event) error {
	message, err := explain.Mesos(e)
	if err != nil {
		return err
	}
	if e.Limitation != nil && e.Limitation.Reason != event.ReasonLimitExceeded {
		cli.Say(notices, fmt.Sprintf("Mesos words every OOM kill as an exceeded limit; the verdict here is %s", e.Limitation.Reason))
	}
	_, err = io.WriteString(out, message)
	return err
}
