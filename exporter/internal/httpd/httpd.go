// Package httpd holds the limits and the life cycle that the TCP server and
// the socket server share.
package httpd

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"
)

const (
	// MaxConnections is how many clients are served at once. Others wait in the
	// kernel's backlog, where they cost the daemon nothing, until one makes way.
	// A server's Slots must add up to less, so that one always can.
	MaxConnections = 128
	// WriteTimeout is how long a client has to take a reply.
	WriteTimeout = 30 * time.Second

	readTimeout = 10 * time.Second
	// idleTimeout outlasts Prometheus's default interval, so that a scrape needs
	// no new TLS handshake.
	idleTimeout    = 90 * time.Second
	maxHeaderBytes = 16 << 10
	shutdownGrace  = time.Second
)

// New returns a server with time and size limits. No request has a body.
func New(handler http.Handler, log zerolog.Logger) *http.Server {
	return &http.Server{
		Handler:        http.MaxBytesHandler(handler, 0),
		ReadTimeout:    readTimeout,
		WriteTimeout:   WriteTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(zerolog.NewSlogHandler(log), slog.LevelWarn),
	}
}

// Run calls serve, which must start server on the listener it is given, and
// stops it when ctx ends. It closes the listener, and returns nil after a stop.
func Run(ctx context.Context, server *http.Server, listener net.Listener, serve func(net.Listener) error) error {
	listener = limit(listener, server)
	defer listener.Close()
	defer server.Close()
	server.BaseContext = func(net.Listener) context.Context { return ctx }

	failed := make(chan error, 1)
	go func() { failed <- serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(grace) // whoever outstays the grace is cut off by Close
	<-failed
	return nil
}

// Slots caps the requests of one kind that are in flight.
type Slots chan struct{}

// Take reports whether a slot was free. If none was, it has answered the
// request; otherwise the caller must call Release.
func (s Slots) Take(w http.ResponseWriter, what string) bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many "+what+" at once: close one or try again", http.StatusTooManyRequests)
		return false
	}
}

// Release frees a slot.
func (s Slots) Release() { <-s }
