// Package api is the HTTP API on the daemon's Unix socket: its server and its
// client. Status and events name other people's processes, so they are served
// nowhere else.
package api

import (
	"context"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	statusPath = "/v1/status"
	eventsPath = "/v1/events"

	streamIDHeader = "Oomwhy-Stream-Id"
	lastSeqHeader  = "Oomwhy-Last-Seq"
)

// Daemon is what /v1/status is served from.
type Daemon interface {
	// Status fails until the daemon is ready.
	Status(ctx context.Context) (*event.Status, error)
}

// Stream is what /v1/events is served from. It is used by many goroutines.
type Stream interface {
	// Read yields the events whose seq is above after, in order; 0 gives all that
	// are kept. With follow it then waits for more until ctx ends. It stops at
	// the first error of yield, which may block for as long as a client is slow.
	Read(ctx context.Context, after uint64, follow bool, yield func(*event.Event) error) error
	// Released returns the latest seq, or 0 before the first event.
	Released() uint64
	// StreamID names the run of seqs.
	StreamID() string
}
