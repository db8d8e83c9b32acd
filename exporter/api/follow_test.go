package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

// transcript is what a Follow has said so far: "ID:SEQ" for an event, and its notices.
type transcript struct {
	t     *testing.T
	lines chan string
}

func follow(t *testing.T, client *Client, after uint64) transcript {
	lines, done := make(chan string, 100), make(chan error, 1)
	go func() {
		defer close(lines)
		done <- client.Follow(t.Context(), after, func(e *event.Event) error {
			lines <- fmt.Sprintf("%s:%d", e.StreamID, e.Seq)
			return nil
		}, func(notice string) { lines <- notice })
	}()
	t.Cleanup(func() {
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("Follow ended with %v", err)
		}
	})
	return transcript{t, lines}
}

func (s transcript) expect(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if line := <-s.lines; !strings.Contains(line, text) {
			s.t.Fatalf("got %q, want %q", line, text)
		}
	}
}

func TestFollowGoesOnAcrossRestarts(t *testing.T) {
	path, stream := socketPath(t), streamOf("a", 2)
	said := follow(t, NewClient(path), 1)
	said.expect("no oomwhy daemon")

	stop := start(t, mustListen(t, path, ""), nil, stream)
	said.expect("after seq 1", "a:2")
	stream.add(1)
	said.expect("a:3")
	stop()
	said.expect("broke off")

	stream.add(2)
	stop = start(t, mustListen(t, path, ""), nil, stream)
	said.expect("after seq 3", "a:4", "a:5")
	stop()
	said.expect("broke off")

	start(t, mustListen(t, path, ""), nil, streamOf("b", 6))
	said.expect("a new stream", "b:1", "b:2", "b:3", "b:4", "b:5", "b:6")
}

func TestFollowSaysWhenItIsAheadOfTheDaemon(t *testing.T) {
	stream := streamOf("a", 2)
	said := follow(t, clientOf(t, nil, stream), 4)
	said.expect("latest seq is 2")
	stream.add(3)
	said.expect("a:5")
}

func TestFollowEndsWithAnyErrorOfYield(t *testing.T) {
	client := clientOf(t, nil, streamOf("a", 2))
	// One that Follow would wait out, had it been its own.
	_, failure := NewClient(socketPath(t)).Status(t.Context())
	if err := client.Follow(t.Context(), 0, func(*event.Event) error { return failure }, nil); !errors.Is(err, failure) {
		t.Errorf("got %v, want %v", err, failure)
	}
}

// denyDials fails the dials, counted from 1, for which deny is true. File modes
// cannot do it, since they do not stop a test that runs as root.
func denyDials(client *Client, deny func(dial int) bool) {
	dial, count := client.transport.DialContext, 0
	client.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if count++; deny(count) {
			return nil, &net.OpError{Op: "dial", Err: syscall.EACCES}
		}
		return dial(ctx, network, address)
	}
}

func TestFollowGivesUpOnPermissionOnlyAtFirst(t *testing.T) {
	stream := streamOf("a", 1)
	stream.failure = errors.New("restarting")
	client := clientOf(t, nil, stream)
	denyDials(client, func(dial int) bool { return dial == 1 || dial == 3 })
	err := client.Follow(t.Context(), 0, nil, nil)
	expectError(t, err, "use sudo")
	if !errors.Is(err, ErrPermission) {
		t.Errorf("got %v, want ErrPermission", err)
	}
	follow(t, client, 0).expect("a:1", "broke off", "after seq 1")
}
