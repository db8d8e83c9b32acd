package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/cmd/kubectl-oomwhy/internal/fleet"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// These are variables so that tests can shrink them.
var (
	// pace is slow because each request starts a kubectl, which takes about 90 ms of CPU. A Turn of
	// 100 ms for each node keeps nodes that take turns to about one core, however many there are.
	pace = fleet.Pace{Relist: 20 * time.Second, Turn: 100 * time.Millisecond, Retry: 3 * time.Second}
	// longestTail bounds the text that is held to be sorted.
	longestTail = 256 << 20
)

type tailOptions struct {
	*clusterFlags
	cli.FilterFlags
	lines  int
	follow bool
	style  render.Style
}

func newTailCommand(cluster *clusterFlags) *cobra.Command {
	o := tailOptions{clusterFlags: cluster}
	cmd := &cobra.Command{
		Use:     "tail",
		Short:   "Print the recent events of all nodes, and follow new ones",
		Long:    "Print the last 10 events of all nodes together, oldest first, or with --since all\nthat match.",
		Example: "  kubectl oomwhy tail -A -f\n  kubectl oomwhy tail -n shop --since 1h --reason limit_exceeded",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.RegisterFilters(cmd)
	cmd.Flags().IntVar(&o.lines, "lines", 10, "print only the last `N` past events, or with -1 all; --tail is the same")
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "wait for new events, across restarts and rollouts")
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "tail" {
			return "lines"
		}
		return pflag.NormalizedName(name)
	})
	return cmd
}

func (o *tailOptions) request(cmd *cobra.Command, now time.Time) (request pick.Request, err error) {
	given := cmd.Flags().Changed
	switch {
	case o.lines < -1:
		return request, fmt.Errorf("--lines cannot be %d: use 0 or more, or -1 for all", o.lines)
	case o.follow && given("until"):
		return request, errors.New("-f follows for ever, and --until sets an end: leave out one of them")
	case o.lines >= 0 && (given("lines") || !given("since")):
		request.Last = &o.lines
	}
	if request.Filter, err = o.Filter(cmd, now); !o.json {
		request.LeaveOutRoutine()
	}
	return request, err
}

func (o *tailOptions) run(cmd *cobra.Command) error {
	began, out := time.Now(), cmd.OutOrStdout()
	request, err := o.request(cmd, began)
	if err != nil {
		return err
	}
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	request.Namespaces, o.style = c.namespaces, render.StyleOf(out)
	past := timeline{last: request.Last}
	round, err := c.askAll(cmd.Context(), request, func(a *fleet.Answer) error { return past.add(a.Events, o.text) })
	if err == nil {
		err = past.print(out)
	}
	if err != nil {
		return err
	}
	if !o.follow {
		if len(past.entries) == 0 && !o.json && o.lines != 0 {
			c.Notice("no events to show" + c.where())
		}
		return c.finish(round)
	}
	c.Say(round)
	following := fleet.Following{Pace: pace, Request: request, Past: round, Since: request.Since, Yield: func(e fleet.Event) error {
		_, err := io.WriteString(out, o.text(e))
		return err
	}}
	if request.Last != nil && began.After(request.Since) {
		following.Since = began
	}
	if err := c.Follow(cmd.Context(), c.nodes, following); cmd.Context().Err() == nil {
		return err
	}
	return nil // An interrupt is how following ends.
}

func (o *tailOptions) text(e fleet.Event) string {
	if o.json {
		return string(render.SafeLine(e.JSON))
	}
	return render.NodeEvent(e.Event, o.style)
}

// timeline puts the events of all nodes in order of time.
type timeline struct {
	// last, if set, is how many of the latest to keep.
	last    *int
	entries []entry
	size    int
}

type entry struct {
	time       time.Time
	node, text string
	seq        uint64
}

func (t *timeline) add(events []fleet.Event, text func(fleet.Event) string) error {
	for _, e := range events {
		added := entry{e.Time, e.Node, text(e), e.Seq}
		t.entries, t.size = append(t.entries, added), t.size+len(added.text)
	}
	if t.last != nil && len(t.entries) > *t.last {
		t.sort()
		dropped := len(t.entries) - *t.last
		for _, e := range t.entries[:dropped] {
			t.size -= len(e.text)
		}
		t.entries = slices.Delete(t.entries, 0, dropped)
	}
	if t.size > longestTail {
		return fmt.Errorf("more than %s of events match: ask for fewer with --since, --lines or a filter", event.FormatBytes(uint64(longestTail)))
	}
	return nil
}

func (t *timeline) sort() {
	slices.SortFunc(t.entries, func(a, b entry) int {
		return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.node, b.node), cmp.Compare(a.seq, b.seq))
	})
}

func (t *timeline) print(out io.Writer) error {
	t.sort()
	for _, e := range t.entries {
		if _, err := io.WriteString(out, e.text); err != nil {
			return err
		}
	}
	return nil
}
