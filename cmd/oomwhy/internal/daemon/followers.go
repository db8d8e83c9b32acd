package daemon

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// namedOutput is a place that events go to, and the follower of the journal that feeds it.
type namedOutput struct {
	// name is for metrics and the status, and subject for warnings.
	name, subject string
	sink          output.Output
	// remote is nil for stdout, which has no other end that could refuse an event.
	remote   remote
	follower *output.Follower
}

// remote is the other end of an output.
type remote interface {
	Err() error
	Blocked() bool
	Drops() uint64
}

// err is the present trouble with the output or its cursor, or nil.
func (o namedOutput) err() error {
	if o.remote == nil {
		return o.follower.Err()
	}
	return cmp.Or(o.remote.Err(), o.follower.Err())
}

// drops is the output's figure in oomwhy_dropped_total, which for stdout counts failed writes.
func (o namedOutput) drops() uint64 {
	if o.remote == nil {
		return o.follower.Failures()
	}
	return o.remote.Drops()
}

// outputs is empty until the followers have started, which may be after the servers have.
type outputs struct{ started atomic.Pointer[[]namedOutput] }

func (all *outputs) list() []namedOutput {
	if started := all.started.Load(); started != nil {
		return *started
	}
	return nil
}

// follow starts a follower for each output. One with no stored cursor starts after lastSeq.
func (d *daemon) follow(tasks *tasks, lastSeq uint64, stdout io.Writer) {
	printed := namedOutput{name: "stdout", subject: "stdout", sink: output.NewLines(stdout, withPriority(d.jsonLine))}
	all := slices.Concat([]namedOutput{printed}, d.kubernetesEvents(tasks), d.webhook(tasks), d.otlp())
	for i, o := range all {
		all[i].follower = output.NewFollower(output.FollowerOptions{
			// The names of cursor files have hyphens.
			Name: strings.ReplaceAll(o.name, "_", "-"), Output: o.sink,
			Dir: d.config.Journal.Dir, Stream: d.journal, Now: lastSeq, Log: d.log.Logger,
		})
		tasks.follow(all[i].follower.Run)
	}
	d.outputs.started.Store(&all)
}

func (d *daemon) jsonLine(e *event.Event) ([]byte, error) {
	text, err := d.journal.JSON(e)
	if err != nil {
		return nil, err
	}
	return render.SafeLine(text), nil
}

func (d *daemon) kubernetesEvents(tasks *tasks) []namedOutput {
	if d.poster == nil {
		return nil
	}
	tasks.start(func(ctx context.Context) error { d.poster.Run(ctx); return nil })
	return []namedOutput{{
		name: "kubernetes_events", subject: "Kubernetes Events",
		sink: d.poster, remote: d.poster,
	}}
}
