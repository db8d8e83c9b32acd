package main

import (
	"context"

	"github.com/oomwhy/oomwhy/cmd/internal/explain"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/lookup"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
)

// pastOnNode returns what the node remembers of the time around an event. The event is worth showing without it, so a failure is only a notice.
func pastOnNode(ctx context.Context, node *lookup.Finder, e *event.Event) (past explain.Past) {
	var err error
	past.Profile, err = node.ProfileOf(ctx, e)
	if err == nil {
		past.Kills, past.More, err = node.KillsBefore(ctx, e)
	}
	if err == nil {
		past.Next, err = node.KillAfter(ctx, e)
	}
	if err == nil && past.Next == nil && e.Warning != nil && e.Workload != nil {
		// With the daemon down or the workload gone, what became of the growth is unknown.
		past.Now, _ = node.Client.Inspect(ctx, e.Workload.Cgroup)
	}
	if w := explain.Charted(e); err == nil && w != nil {
		var stored *history.Stored
		stored, err = node.Needs(ctx, history.Query{Since: e.Time.Add(-history.Kept), Until: e.Time, Only: history.IDOf(w)})
		if err == nil && len(stored.Series) > 0 {
			past.Points = stored.Series[0].Points
		}
	}
	if err != nil && ctx.Err() == nil {
		node.Notice("what came before the event is left out: " + err.Error())
	}
	return past
}

func pastInSaved(source *lookup.Saved, e *event.Event) (past explain.Past) {
	past.Kills, past.More = source.KillsBefore(e)
	past.Profile, past.Next = source.ProfileOf(e), source.KillAfter(e)
	return past
}
