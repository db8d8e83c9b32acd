// Package exporter is the daemon's TCP side: Prometheus metrics, health and
// readiness. It never serves status or events, which name other people's
// processes; those are package api's.
package exporter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"

	"github.com/prometheus/exporter-toolkit/web"
	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/internal/httpd"
)

// Daemon is what the server reports on. It is used by many goroutines.
type Daemon interface {
	// Snapshot gives a scrape its data, which the scrape reorders and changes in
	// place, maps excepted. It must fail until the counters are restored: a scrape
	// of zeros would make the restored ones look like new kills.
	Snapshot(ctx context.Context) (*event.Snapshot, error)
	// Healthy fails when the daemon needs a restart.
	Healthy() error
	// Ready fails until the daemon is watching.
	Ready() error
}

// Options configure a Server.
type Options struct {
	// Address is the HOST:PORT to listen on.
	Address string
	// WebConfigFile, if set, is exporter-toolkit's file for TLS and basic auth.
	WebConfigFile string
	// Version and Revision label oomwhy_build_info.
	Version, Revision string
	Log               zerolog.Logger
}

// Server is a bound TCP port.
type Server struct {
	options  Options
	listener net.Listener
	handler  http.Handler
}

// Listen checks the web configuration and binds the address. A failure to bind
// wraps its errno: syscall.EADDRNOTAVAIL where the loopback interface is down.
func Listen(options Options, daemon Daemon) (*Server, error) {
	if err := web.Validate(options.WebConfigFile); err != nil {
		return nil, fmt.Errorf("the web configuration %s: %w (--web.config.file)", options.WebConfigFile, err)
	}
	// net.Listen would take an empty address as any port on every interface.
	if _, port, err := net.SplitHostPort(options.Address); err != nil || port == "" {
		return nil, fmt.Errorf("the address %q is not HOST:PORT, such as 127.0.0.1:9733 or :9733 (--web.listen-address)", options.Address)
	}
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("%w: %s (--web.listen-address)", err, bindAdvice(err))
	}
	return &Server{options: options, listener: listener, handler: routes(options, daemon)}, nil
}

func bindAdvice(err error) string {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return "stop what holds the port, or choose another"
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return "no interface has that address; bring it up, or choose another"
	}
	return "check the address"
}

// Addr returns the bound address, with the port that the kernel chose for 0.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve answers requests until ctx ends, and then frees the port and returns
// nil. It can be called once.
func (s *Server) Serve(ctx context.Context) error {
	server := httpd.New(s.handler, s.options.Log)
	flags := &web.FlagConfig{WebConfigFile: &s.options.WebConfigFile}
	log := slog.New(zerolog.NewSlogHandler(s.options.Log))
	err := httpd.Run(ctx, server, s.listener, func(listener net.Listener) error {
		return web.Serve(listener, server, flags, log)
	})
	if err != nil {
		return fmt.Errorf("serve %s: %w", s.Addr(), err)
	}
	return nil
}
