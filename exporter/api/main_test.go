package api

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// statusOnly is a Daemon that is asked for nothing but its status.
type statusOnly struct {
	Daemon
	status func() (*event.Status, error)
}

func daemonFunc(status func() (*event.Status, error)) Daemon { return statusOnly{status: status} }

func (d statusOnly) Status(context.Context) (*event.Status, error) { return d.status() }

// fakeStream holds the events 1 to last.
type fakeStream struct {
	id      string
	failure error // returned after the events, if set

	mutex sync.Mutex
	last  uint64
	grew  chan struct{}
}

func streamOf(id string, last uint64) *fakeStream {
	return &fakeStream{id: id, last: last, grew: make(chan struct{})}
}

func (s *fakeStream) add(count uint64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.last += count
	close(s.grew)
	s.grew = make(chan struct{})
}

func (s *fakeStream) state() (uint64, chan struct{}) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.last, s.grew
}

func (s *fakeStream) StreamID() string { return s.id }

func (s *fakeStream) Released() uint64 {
	last, _ := s.state()
	return last
}

func (s *fakeStream) Search(ctx context.Context, after uint64, _ journal.Sieve, yield func(*event.Event) error) error {
	return s.Read(ctx, after, false, yield)
}

func (s *fakeStream) Read(ctx context.Context, after uint64, follow bool, yield func(*event.Event) error) error {
	for {
		last, grew := s.state()
		for ; after < last; after++ {
			if err := yield(&event.Event{StreamID: s.id, Seq: after + 1, Node: "a\n\"b\""}); err != nil {
				return err
			}
		}
		if !follow || s.failure != nil {
			return s.failure
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-grew:
		}
	}
}

// socketPath is not under t.TempDir, whose names can be too long for a socket.
func socketPath(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "api")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return filepath.Join(dir, "run", "oomwhy.sock")
}

func mustListen(t *testing.T, path, group string) net.Listener {
	t.Helper()
	listener, err := listen(path, group)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() }) // it may be closed already
	return listener
}

func start(t *testing.T, listener net.Listener, daemon Daemon, stream Stream) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- Serve(ctx, listener, daemon, stream, zerolog.Nop()) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

func clientOf(t *testing.T, daemon Daemon, stream Stream) *Client {
	path := socketPath(t)
	start(t, mustListen(t, path, ""), daemon, stream)
	return NewClient(path)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
