package screentest

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/exporter/api"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// Daemon is the real socket API and journal in a temporary directory, with
// made-up events and status.
type Daemon struct {
	Socket, StateDir string
	// MaxBytes bounds the journal from the next Start.
	MaxBytes int64
	// Current is the status to serve. While it is nil, the daemon is not ready.
	Current atomic.Pointer[event.Status]
	// Stop is safe to call at any time, and is called when the test ends.
	Stop func()

	t       testing.TB
	journal *journal.Journal
}

// NewDaemon returns a daemon that has never run.
func NewDaemon(t testing.TB) *Daemon {
	dir, err := os.MkdirTemp("", "oomwhy") // t.TempDir can be too long for a socket.
	must(t, err)
	d := &Daemon{Socket: filepath.Join(dir, "sock"), StateDir: filepath.Join(dir, "state"), Stop: func() {}, t: t}
	t.Cleanup(func() {
		d.Stop()
		must(t, os.RemoveAll(dir))
	})
	return d
}

// Start opens the journal, appends events to it and then serves.
func (d *Daemon) Start(events ...*event.Event) *Daemon {
	j, _, err := journal.Open(journal.Options{Dir: d.StateDir, MaxBytes: d.MaxBytes, BootID: "boot", Log: zerolog.Nop()})
	must(d.t, err)
	d.journal = j
	d.Append(events...)
	listener, err := api.OpenSocket(d.Socket, "", zerolog.Nop())
	must(d.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- api.Serve(ctx, listener, d, j, zerolog.Nop()) }()
	d.Stop = sync.OnceFunc(func() {
		cancel()
		must(d.t, errors.Join(<-served, j.Close()))
	})
	return d
}

// Append returns once readers can see the events.
func (d *Daemon) Append(events ...*event.Event) {
	for _, e := range events {
		d.AppendTogether(e)
	}
}

// AppendTogether is Append in one write.
func (d *Daemon) AppendTogether(events ...*event.Event) {
	released := errors.New("released")
	seq := d.journal.Append(nil, events...)
	if err := d.journal.Read(d.t.Context(), seq-1, true, func(*event.Event) error { return released }); !errors.Is(err, released) {
		d.t.Fatal(err)
	}
}

// ExportHistory implements api.Daemon.
func (d *Daemon) ExportHistory(_ context.Context, w io.Writer, since time.Time) error {
	return history.In(d.StateDir).Export(w, since)
}

// Inspect implements api.Daemon. Each live workload of the status has one process.
func (d *Daemon) Inspect(_ context.Context, cgroup string) (*event.WorkloadDetail, error) {
	for _, row := range mem.OrZero(d.Current.Load()).Workloads {
		if !row.Gone && row.Workload.Cgroup == cgroup {
			return &event.WorkloadDetail{Workload: row.Workload, Memory: row.Memory, ProcessCount: 1, Processes: []event.ProcessUsage{{Process: event.Process{PID: 7, Comm: "app"}}}}, nil
		}
	}
	return nil, event.ErrNoWorkload
}

// Profile implements api.Daemon. It takes none.
func (d *Daemon) Profile(context.Context, string, time.Duration) (*event.Event, error) {
	return nil, event.ErrNoProfiles
}

// Status implements api.Daemon.
func (d *Daemon) Status(context.Context) (*event.Status, error) {
	if status := d.Current.Load(); status != nil {
		return status, nil
	}
	return nil, errors.New("starting")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
