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
	if d.poster != nil {
		tasks.start(func(ctx context.Context) error { d.poster.Run(ctx); return nil })
		tasks.follow(func(ctx context.Context) error {
			return d.journal.Read(ctx, after, true, func(e *event.Event) error { d.poster.Offer(e); return nil })
		})
	}
}
