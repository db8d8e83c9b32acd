package api

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/exporter/internal/httpd"
)

// Together these stay below the cap on connections, so that the next client is
// told why it is refused.
const (
	maxFollowers = httpd.MaxConnections / 2
	maxReads     = httpd.MaxConnections / 4
	maxStatuses  = httpd.MaxConnections / 8
)

// Serve answers the API until ctx ends, and then returns nil. It closes the listener.
func Serve(ctx context.Context, listener net.Listener, daemon Daemon, stream Stream, log zerolog.Logger) error {
	mux := http.NewServeMux()
	statuses := make(httpd.Slots, maxStatuses)
	mux.Handle("GET "+statusPath, &statusHandler{daemon: daemon, slots: statuses})
	mux.Handle("GET "+workloadPath, &workloadHandler{daemon: daemon, slots: statuses})
	events := &eventsHandler{stream: stream, followers: make(httpd.Slots, maxFollowers), reads: make(httpd.Slots, maxReads), log: log}
	mux.Handle("GET "+eventsPath, events)
	mux.HandleFunc("GET "+searchPath, events.search)
	mux.Handle("GET "+historyPath, events.history(daemon))
	mux.Handle("POST "+profilePath, &profileHandler{daemon: daemon})
	server := httpd.New(mux, log)
	// A local connection costs less to make than to keep, with its idle timer.
	server.SetKeepAlivesEnabled(false)
	if err := httpd.Run(ctx, server, listener, server.Serve); err != nil {
		return fmt.Errorf("serve %s: %w", listener.Addr(), err)
	}
	return nil
}
