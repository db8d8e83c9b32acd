package daemon

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/oomwhy/oomwhy/exporter"
	"github.com/oomwhy/oomwhy/exporter/api"
	"github.com/oomwhy/oomwhy/internal/version"
)

// addressRetry is the pause between tries at an address that the host does not have yet.
const addressRetry = 10 * time.Second

// serve opens the socket and the port. Both say "not ready" until the collector is.
func (d *daemon) serve(tasks *tasks) error {
	socket, err := api.OpenSocket(d.config.Socket, d.config.SocketGroup, d.log.Logger)
	if err != nil {
		return err
	}
	tasks.start(func(ctx context.Context) error { return api.Serve(ctx, socket, d, d.journal, d.log.Logger) })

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
