// Package api is the HTTP API on the daemon's Unix socket: its server and its
// client. Status and events name other people's processes, so they are served
// nowhere else.
package api

import (
	"context"
	"io"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
)

const (
	statusPath = "/v1/status"
	eventsPath = "/v1/events"

	streamIDHeader = "Oomwhy-Stream-Id"
	lastSeqHeader  = "Oomwhy-Last-Seq"
)

// Daemon answers every route that is not about the stream of events.
type Daemon interface {
	// Status fails until the daemon is ready.
	Status(ctx context.Context) (*event.Status, error)
	// Inspect fails with event.ErrNoWorkload unless a live workload has that cgroup.
	Inspect(ctx context.Context, cgroup string) (*event.WorkloadDetail, error)
	// ExportHistory writes the lines that history.Read takes, for at least the time since then.
	ExportHistory(ctx context.Context, w io.Writer, since time.Time) error
	// Profile samples the live workload at a cgroup for that long. It bounds the requests that run at once.
	// Its errors wrap event.ErrNoWorkload, event.ErrNoProfiles or event.ErrProfilerBusy where those apply.
	Profile(ctx context.Context, cgroup string, duration time.Duration) (*event.Event, error)
}

// Stream is what /v1/events and /v1/search are served from. It is used by many goroutines.
type Stream interface {
	// Read yields the events whose seq is above after, in order; 0 gives all that
	// are kept. With follow it then waits for more until ctx ends. It stops at
	// the first error of yield, which may block for as long as a client is slow.
	Read(ctx context.Context, after uint64, follow bool, yield func(*event.Event) error) error
	// Search is Read, without following, that may leave out what the sieve stops.
	Search(ctx context.Context, after uint64, sieve journal.Sieve, yield func(*event.Event) error) error
	// Released returns the latest seq, or 0 before the first event.
	Released() uint64
	// StreamID names the run of seqs.
	StreamID() string
}
