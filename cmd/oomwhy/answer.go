package main

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/lookup"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
)

// newAnswerCommand is the node's side of the kubectl plugin, which runs it in the daemon's pod.
func newAnswerCommand() *cobra.Command {
	var flags clientFlags
	cmd := &cobra.Command{
		Use:    "answer REQUEST",
		Short:  "Answer a request of the kubectl plugin",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := pick.ParseRequest(args[0])
			if err != nil {
				return err
			}
			a := answer{Request: request, node: flags.finder(cmd.ErrOrStderr()), out: pick.NewReplyWriter(cmd.OutOrStdout())}
			return a.send(cmd.Context())
		},
	}
	flags.register(cmd)
	return cmd
}

type answer struct {
	pick.Request
	node *lookup.Finder
	out  *pick.ReplyWriter
}

func (a *answer) send(ctx context.Context) error {
	// A failed write fails the last line too.
	a.node.Notice = func(text string) { _ = a.out.Line(pick.ReplyLine{Notice: text}) }
	var head pick.Cursor
	var down error
	head.StreamID, head.Seq, down = a.node.Client.Head(ctx)
	if err := a.out.Line(pick.ReplyLine{Head: &head}); err != nil {
		return err
	}
	query := lookup.Query{Filter: a.Filter, Last: lookup.All, Follow: a.Follow}
	if down != nil || head.StreamID == a.After.StreamID {
		query.After = a.After.Seq
	}
	if a.Last != nil {
		query.Last = *a.Last
	}
	var err error
	switch {
	case a.Explain != 0:
		err = a.explain(ctx)
	case a.Latest:
		err = a.latest(ctx)
	case a.Follow:
		err = a.follow(ctx, query)
	default:
		err = a.node.Tail(ctx, query, a.out.Event)
	}
	if err == nil && a.History {
		err = a.history(ctx)
	}
	if err != nil {
		return err
	}
	return a.out.Line(pick.ReplyLine{Done: true})
}

func (a *answer) explain(ctx context.Context) error {
	e, err := a.node.Find(ctx, strconv.FormatUint(a.Explain, 10))
	if err != nil {
		return err
	}
	past := pastOnNode(ctx, a.node, e)
	for _, e := range append(past.Kills, e, past.Profile, past.Next) {
		if e == nil {
			continue
		}
		if err := a.out.Event(e); err != nil {
			return err
		}
	}
	if later := a.node.LaterThan(ctx, e); later != nil {
		if err := a.out.Line(pick.ReplyLine{Later: later}); err != nil {
			return err
		}
	}
	return a.out.Series(&history.Series{Points: past.Points})
}

// latest sends the latest kill, or for a name the latest of those and its sigkills, or else the latest event.
func (a *answer) latest(ctx context.Context) error {
	kills := lookup.Query{Filter: a.Filter, Last: 1}
	if kills.Kinds = event.KindsWith(event.Kills); len(a.Workloads) > 0 {
		kills.Kinds = event.KindsWith(event.Answers)
	}
	found := false
	err := a.node.Tail(ctx, kills, func(e *event.Event) error {
		found = true
		return a.out.Event(e)
	})
	if err != nil || found {
		return err
	}
	return a.node.Tail(ctx, lookup.Query{Filter: a.Filter, Last: 1}, a.out.Event)
}

func (a *answer) follow(ctx context.Context, query lookup.Query) error {
	var heartbeat sync.WaitGroup
	defer heartbeat.Wait()
	ctx, cancel := context.WithTimeout(ctx, pick.LongestFollow)
	defer cancel()
	heartbeat.Go(func() {
		defer cancel()
		for a.out.Line(pick.ReplyLine{}) == nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pick.Heartbeat):
			}
		}
	})
	err := a.node.Tail(ctx, query, a.out.Event)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil
	}
	return err
}

func (a *answer) history(ctx context.Context) error {
	stored, err := storedNeeds(ctx, a.node, a.Filter)
	for _, series := range stored {
		err = a.out.Series(series)
	}
	return err
}
