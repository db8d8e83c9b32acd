package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/lookup"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

type tailOptions struct {
	clientFlags
	fromFlag
	filterFlags
	query lookup.Query
	json  bool
}

func newTailCommand() *cobra.Command {
	var o tailOptions
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Print recent events, and follow new ones",
		Long: "Print the last 10 events, or with --after or --since all that match. With the\n" +
			"daemon down they are read from its journal. With --from, print all those of a\n" +
			"kernel log or of saved JSON. Profiles are printed only with --kind or --json.\n\n" +
			"Kinds: " + render.Choices(event.Kinds()) + ".\n" +
			strings.Join(render.Wrap("Reasons: "+render.Choices(event.Reasons())+".", 80), "\n"),
		Example: "  oomwhy tail -f\n  oomwhy tail --since 1h --reason limit_exceeded\n  oomwhy tail --json -f --after 41\n  oomwhy tail --from /var/log/syslog",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.register(cmd)
	o.registerFrom(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.json, "json", false, "print JSON Lines")
	flags.IntVarP(&o.query.Last, "lines", "n", 10, "print only the last `N` past events")
	flags.BoolVarP(&o.query.Follow, "follow", "f", false, "wait for new events, across restarts of the daemon")
	flags.Uint64Var(&o.query.After, "after", 0, "start after `SEQ`; 0 is everything kept")
	o.registerFilters(cmd)
	return cmd
}

func (o *tailOptions) run(cmd *cobra.Command) error {
	if err := o.completeQuery(cmd); err != nil {
		return err
	}
	if cmd.Flags().Changed("from") {
		return o.runSaved(cmd)
	}
	out, printed := cmd.OutOrStdout(), false
	err := o.finder(cmd.ErrOrStderr()).Tail(cmd.Context(), o.query, func(e *event.Event) error {
		printed = true
		if o.json {
			return cli.PrintJSON(out, e)
		}
		_, err := io.WriteString(out, render.Event(e, render.StyleOf(out)))
		return err
	})
	if o.query.Follow && errors.Is(err, context.Canceled) {
		return nil // An interrupt is how following ends.
	}
	if err == nil && !printed && !o.json && o.query.Last != 0 {
		cli.Say(cmd.ErrOrStderr(), "no events to show")
	}
	return err
}

func (o *tailOptions) runSaved(cmd *cobra.Command) error {
	if o.query.Follow {
		return errors.New("--from reads its source to the end, and cannot follow: leave out -f, or follow the daemon")
	}
	source, out := savedEvents(cmd, o.from), cmd.OutOrStdout()
	if o.json {
		return source.Tail(cmd.Context(), o.query, func(e *event.Event) error { return cli.PrintJSON(out, e) })
	}
	list := render.NewList(out, render.StyleOf(out))
	err := source.Tail(cmd.Context(), o.query, list.Add)
	return cmp.Or(err, list.Flush())
}

func (o *tailOptions) completeQuery(cmd *cobra.Command) (err error) {
	q, given := &o.query, cmd.Flags().Changed
	if q.Last < 0 {
		return errors.New("-n cannot be negative: --after 0 prints everything")
	}
	if !given("lines") && (given("after") || given("since") || given("from")) {
		q.Last = lookup.All
	}
	if q.Follow && given("until") {
		return errors.New("-f follows for ever, and --until sets an end: leave out one of them")
	}
	if q.Filter, err = o.filter(cmd, time.Now()); !o.json {
		q.LeaveOutRoutine()
	}
	return err
}
