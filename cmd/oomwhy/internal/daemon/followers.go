package daemon

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/follow"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/kubeevents"
)

// kubernetesEventAge is how long an API server keeps an Event by default. An
// older kill, posted after a restart, would pass for news.
const kubernetesEventAge = time.Hour

// outputs are the journal's followers. Each is nil until it has
// started, which may be after the servers have.
type outputs struct {
	stdout, kubernetesEvents atomic.Pointer[follow.Follower]
}

// follow starts a follower for each output. One with no stored cursor starts after lastSeq.
func (d *daemon) follow(tasks *tasks, lastSeq uint64, stdout io.Writer) {
	start := func(name string, output follow.Output, maxAge time.Duration) *follow.Follower {
		follower := follow.New(follow.Options{
			Name: name, Output: output, MaxAge: maxAge,
			Dir: d.config.Journal.Dir, Stream: d.journal, Now: lastSeq, Log: d.log.Logger,
		})
		tasks.follow(follower.Run)
		return follower
	}
	d.outputs.stdout.Store(start("stdout", follow.NewLines(stdout, d.jsonLine), 0))
	if d.poster != nil {
		tasks.start(func(ctx context.Context) error { d.poster.Run(ctx); return nil })
		d.outputs.kubernetesEvents.Store(start("kubernetes-events", posterQueue{d.poster}, kubernetesEventAge))
	}
}

func (d *daemon) jsonLine(e *event.Event) ([]byte, error) {
	text, err := d.journal.JSON(e)
	if err != nil {
		return nil, err
	}
	return render.SafeLine(text), nil
}

// posterQueue is a Poster as a follower's output.
type posterQueue struct{ *kubeevents.Poster }

var _ follow.Queue = posterQueue{}

func (q posterQueue) Deliver(_ context.Context, e *event.Event) error {
	q.Offer(e)
	return nil
}
