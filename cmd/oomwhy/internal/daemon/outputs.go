package daemon

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/version"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/exporter"
	"github.com/oomwhy/oomwhy/exporter/api"
)

// addressRetry is the pause between tries at an address that the host does not have yet.
const addressRetry = 10 * time.Second

// serve opens the socket and the port. Both say "not ready" until the collector is.
func (d *daemon) serve(tasks *tasks) error {
	listener, err := api.Listen(d.config.Socket, d.config.SocketGroup)
	if err != nil {
		return err
	}
	tasks.start(func(ctx context.Context) error { return api.Serve(ctx, listener, d, d.journal, d.log.Logger) })

	options := d.config.Web
	if options.Address == "" {
		return nil
	}
	options.Version, options.Revision, options.Log = version.Version(), version.Revision(), d.log.Logger
	server, err := exporter.Listen(options, d)
	if err != nil && !errors.Is(err, syscall.EADDRNOTAVAIL) {
		return err
	}
	tasks.start(func(ctx context.Context) error {
		// A host whose network is not up still has kills to record.
		for errors.Is(err, syscall.EADDRNOTAVAIL) {
			d.webErr.Store(new(err))
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(addressRetry):
			}
			server, err = exporter.Listen(options, d)
		}
		if d.webErr.Store(nil); err != nil {
			return err
		}
		return server.Serve(ctx)
	})
	return nil
}

// follow starts the readers of the journal. One that falls behind catches up from disk.
func (d *daemon) follow(tasks *tasks, after uint64, stdout io.Writer) {
	tasks.follow(func(ctx context.Context) error {
		return d.journal.Read(ctx, after, true, func(e *event.Event) error {
			text, err := d.journal.JSON(e)
			if err == nil {
				_, err = stdout.Write(render.SafeLine(text))
			}
			if err != nil && d.stdoutDrops.Add(1) == 1 {
				d.log.Warn().Err(err).Msg("cannot write events to stdout; they are still in the journal")
			}
			return nil
		})
	})
	if d.pods != nil {
		tasks.start(func(ctx context.Context) error { d.pods.Run(ctx); return nil })
	}
	if d.poster != nil {
		tasks.start(func(ctx context.Context) error { d.poster.Run(ctx); return nil })
		tasks.follow(func(ctx context.Context) error {
			return d.journal.Read(ctx, after, true, func(e *event.Event) error { d.poster.Offer(e); return nil })
		})
	}
}

// Status adds the troubles of the parts around the collector.
func (d *daemon) Status(ctx context.Context) (*event.Status, error) {
	status, err := d.Collector.Status(ctx)
	if err != nil {
		return nil, err
	}
	status.Warnings = append(status.Warnings, d.warnings()...)
	return status, nil
}

func (d *daemon) warnings() (warnings []string) {
	warn := func(subject string, err error) {
		if err != nil {
			warnings = append(warnings, subject+": "+source.OneLine(err))
		}
	}
	warn("journal", d.journal.Err())
	if d.pods != nil {
		warn("Kubernetes", d.pods.Err())
	}
	if err := d.webErr.Load(); err != nil {
		warn("metrics are not served", *err)
	}
	return warnings
}

// Snapshot adds the losses of the parts around the collector.
func (d *daemon) Snapshot(ctx context.Context) (*event.Snapshot, error) {
	snapshot, err := d.Collector.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	stats := d.journal.Stats()
	if snapshot.Totals.Lost == nil {
		snapshot.Totals.Lost = map[event.GapCause]uint64{}
	}
	for cause, lost := range stats.Lost {
		snapshot.Totals.Lost[cause] += lost
	}
	drops := snapshot.Drops
	drops["journal_write"], drops["stdout"], drops["log"] = stats.WriteFailures, d.stdoutDrops.Load(), d.log.drops.Load()
	if d.poster != nil {
		drops["kubernetes_events"] = d.poster.Drops()
	}
	return snapshot, nil
}
