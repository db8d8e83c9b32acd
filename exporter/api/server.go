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

// Serve answers /v1/status and /v1/events until ctx ends, and then returns nil.
// It closes the listener. An Inspector, a Searcher, a Historian and a Profiler get their routes too.
func Serve(ctx context.Context, listener net.Listener, daemon Daemon, stream Stream, log zerolog.Logger) error {
	mux := http.NewServeMux()
	statuses := make(httpd.Slots, maxStatuses)
	mux.Handle("GET "+statusPath, &statusHandler{daemon: daemon, slots: statuses})
	if inspector, ok := daemon.(Inspector); ok {
		mux.Handle("GET "+workloadPath, &workloadHandler{daemon: inspector, slots: statuses})
	}
	events := &eventsHandler{stream: stream, followers: make(httpd.Slots, maxFollowers), reads: make(httpd.Slots, maxReads), log: log}
	mux.Handle("GET "+eventsPath, events)
	if searcher, ok := stream.(Searcher); ok {
		mux.Handle("GET "+searchPath, events.search(searcher))
	}
	if historian, ok := daemon.(Historian); ok {
		mux.Handle("GET "+historyPath, events.history(historian))
	}
	if profiler, ok := daemon.(Profiler); ok {
		mux.Handle("POST "+profilePath, &profileHandler{daemon: profiler})
	}
	server := httpd.New(mux, log)
	// A local connection costs less to make than to keep, with its idle timer.
	server.SetKeepAlivesEnabled(false)
	if err := httpd.Run(ctx, server, listener, server.Serve); err != nil {
		return fmt.Errorf("serve %s: %w", listener.Addr(), err)
	}
	return nil
}
