package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/internal/explain"
	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/cmd/kubectl-oomwhy/internal/fleet"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

type explainOptions struct {
	*clusterFlags
	cli.PeriodFlags
	format string
}

func explainFormats() []string { return []string{"text", "pprof"} }

func newExplainCommand(cluster *clusterFlags) *cobra.Command {
	o := explainOptions{clusterFlags: cluster}
	cmd := &cobra.Command{
		Use:   "explain [POD or NODE/SEQ]",
		Short: "Print the post-mortem of a kill, on whichever node it was",
		Long: "Print the post-mortem of the latest kill in a pod, which need not exist any more,\n" +
			"or in any replica of an owner. Without a name, it is the namespace's latest kill.",
		Example: "  kubectl oomwhy explain api-7d9c5b6f4-x2x9q -n shop\n  kubectl oomwhy explain deploy/api\n  kubectl oomwhy explain node-7/41\n" +
			"  kubectl oomwhy explain api-0 --format pprof >kill.pprof",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd, strings.TrimSpace(strings.Join(args, "")))
		},
	}
	o.Register(cmd)
	cmd.Flags().StringVar(&o.format, "format", "text", "text, or pprof for the kill's profile")
	cli.CompleteChoices(cmd, "format", explainFormats())
	return cmd
}

func (o *explainOptions) run(cmd *cobra.Command, subject string) error {
	out := cmd.OutOrStdout()
	if _, err := cli.CheckChoices("format", explainFormats(), o.format); err != nil {
		return err
	}
	if (o.json || o.output != "") && cmd.Flags().Changed("format") {
		return errors.New("give --json or --format, not both")
	}
	if o.format == "pprof" && render.Terminal(out) != nil {
		return errors.New("--format pprof is not text: send it to a file, as in kubectl oomwhy explain POD --format pprof >kill.pprof")
	}
	within, err := o.Period(cmd, time.Now())
	if err != nil {
		return err
	}
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	t, err := c.find(cmd.Context(), subject, within)
	if err != nil {
		return err
	}
	answer, round, err := c.fetch(cmd.Context(), t)
	if err == nil {
		// A seq or a period asks for the past.
		if _, bySeq := c.bySeq(subject); bySeq || subject == "" || within.HasPeriod() {
			answer.Later = nil
		}
		err = o.print(out, answer, t.seq)
		c.Say(round)
	}
	if t.search != nil {
		err = cmp.Or(err, c.finish(t.search))
	}
	return err
}

// fetch gets an event from its node, with what came before it.
func (c *cluster) fetch(ctx context.Context, t target) (answer *fleet.Answer, round *fleet.Round, err error) {
	round, err = c.Ask(ctx, []fleet.Node{t.node}, pick.Request{Explain: t.seq}, func(a *fleet.Answer) error {
		answer = a
		return nil
	})
	if err == nil && answer == nil {
		err = fmt.Errorf("%s: %s", t.node.Name, round.Missing[t.node.Name])
	}
	return answer, round, err
}

func (o *explainOptions) print(out io.Writer, a *fleet.Answer, seq uint64) error {
	i := slices.IndexFunc(a.Events, func(e fleet.Event) bool { return e.Seq == seq })
	if i < 0 {
		return fmt.Errorf("%s has no event %d to show; kubectl oomwhy tail -A --node %[1]s lists those that it has", a.Node.Name, seq)
	}
	e := a.Events[i]
	past := pastOf(e.Event, a)
	var err error
	switch {
	case o.json:
		_, err = out.Write(render.SafeLine(e.JSON))
	case o.format == "text":
		_, err = fmt.Fprintln(out, strings.Join(explain.ForName(a.Later, past, e.Event, "kubectl oomwhy explain "+render.Text(a.Node.Name)+"/", render.StyleOf(out)), "\n"))
	case e.Profile != nil:
		err = explain.WritePprof(out, e.Event)
	case past.Profile != nil:
		err = explain.WritePprof(out, past.Profile)
	default:
		err = explain.WhyNoProfile(e.Event, time.Now())
	}
	return err
}

func pastOf(e *event.Event, a *fleet.Answer) (past explain.Past) {
	var others []*event.Event
	for _, other := range a.Events {
		others = append(others, other.Event)
		if pick.IsProfileOf(other.Event, e) {
			past.Profile = other.Event
		}
	}
	past.Kills, past.More = pick.KillsBefore(e, others)
	past.Next = pick.KillAfter(e, others)
	// A node sends no more than are shown.
	past.More = past.More || len(past.Kills) == pick.MostEarlier
	if len(a.History) > 0 {
		past.Points = a.History[0].Points
	}
	return past
}
