package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/flagvalue"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/history"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/collector/event"
)

type tailOptions struct {
	clientFlags
	fromFlag
	query          history.Query
	kinds, reasons []string
	since          string
	json           bool
}

func newTailCommand() *cobra.Command {
	var o tailOptions
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Print recent events, and follow new ones",
		Long: "Print the last 10 events, or with --after or --since all that match. With the\n" +
			"daemon down they are read from its journal. With --from, print all those of a\n" +
			"kernel log or of saved JSON.\n\n" +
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
	flags.StringVar(&o.since, "since", "", "start at this `time`, such as 1h or 2026-01-02T03:04:05Z")
	flags.Var(flagvalue.NewList(&o.kinds), "kind", "only events of this `kind`")
	flags.Var(flagvalue.NewList(&o.reasons), "reason", "only OOM kills with this `reason`")
	flags.Var(flagvalue.NewList(&o.query.Namespaces), "namespace", "only this Kubernetes `namespace`")
	flags.StringArrayVar(&o.query.Workloads, "workload", nil, "only the container, pod, unit, job or cgroup of this `name`")
	completeChoices(cmd, "kind", event.Kinds())
	completeChoices(cmd, "reason", event.Reasons())
	return cmd
}

func (o *tailOptions) run(cmd *cobra.Command) error {
	if err := o.completeQuery(cmd.Flags().Changed); err != nil {
		return err
	}
	if cmd.Flags().Changed("from") {
		return o.runSaved(cmd)
	}
	out, printed := cmd.OutOrStdout(), false
	err := o.history(cmd.ErrOrStderr()).Tail(cmd.Context(), o.query, func(e *event.Event) error {
		printed = true
		if o.json {
			return printJSON(out, e)
		}
		_, err := io.WriteString(out, render.Event(e, render.StyleOf(out)))
		return err
	})
	if o.query.Follow && errors.Is(err, context.Canceled) {
		return nil // An interrupt is how following ends.
	}
	if err == nil && !printed && !o.json && o.query.Last != 0 {
		say(cmd.ErrOrStderr(), "no events to show")
	}
	return err
}

func (o *tailOptions) runSaved(cmd *cobra.Command) error {
	if o.query.Follow {
		return errors.New("--from reads its source to the end, and cannot follow: leave out -f, or follow the daemon")
	}
	source, out := savedEvents(cmd, o.from), cmd.OutOrStdout()
	if o.json {
		return source.Tail(cmd.Context(), o.query, func(e *event.Event) error { return printJSON(out, e) })
	}
	list := render.NewList(out, render.StyleOf(out))
	err := source.Tail(cmd.Context(), o.query, list.Add)
	return cmp.Or(err, list.Flush())
}

func (o *tailOptions) completeQuery(given func(flag string) bool) (err error) {
	q := &o.query
	if q.Last < 0 {
		return errors.New("-n cannot be negative: --after 0 prints everything")
	}
	if !given("lines") && (given("after") || given("since") || given("from")) {
		q.Last = history.All
	}
	if q.Kinds, err = checkChoices("kind", event.Kinds(), o.kinds...); err != nil {
		return err
	}
	if q.Reasons, err = checkChoices("reason", event.Reasons(), o.reasons...); err != nil {
		return err
	}
	if given("since") {
		q.Since, err = parseSince(o.since, time.Now())
	}
	return err
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if ago, err := flagvalue.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	if at, err := time.Parse(time.RFC3339, strings.TrimSpace(text)); err == nil {
		return at, nil
	}
	return time.Time{}, fmt.Errorf("--since cannot be %q: use a duration such as 90s, 15m or 2d, or a time such as 2026-01-02T03:04:05Z", text)
}
