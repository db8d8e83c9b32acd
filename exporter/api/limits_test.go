package api

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/internal/httpd"
)

// pipeListener connects through memory, so that a test can run on synctest's clock.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) dial() net.Conn {
	near, far := net.Pipe()
	l.conns <- far
	return near
}

func overPipes(t *testing.T, stream Stream) (client *Client, listener *pipeListener, stop func()) {
	listener = &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	client = NewClient("pipe")
	client.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return listener.dial(), nil }
	return client, listener, start(t, listener, nil, stream)
}

// stall opens a stream and reads none of it.
func stall(t *testing.T, listener *pipeListener, follow bool) {
	_, err := io.WriteString(listener.dial(), "GET "+eventsTarget(0, follow)+" HTTP/1.1\r\nHost: oomwhy\r\n\r\n")
	must(t, err)
	synctest.Wait()
}

func TestAQuietStreamStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream := streamOf("a", 1)
		client, _, _ := overPipes(t, stream)
		said := follow(t, client, 0)
		said.expect("a:1")
		time.Sleep(24 * time.Hour)
		stream.add(1)
		said.expect("a:2")
	})
}

func TestStalledClientsFillTheCapAndAreCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, listener, _ := overPipes(t, streamOf("a", 1))
		for range maxReads {
			stall(t, listener, false)
		}
		_, err := readSeqs(t, client, 0)
		expectError(t, err, "too many event streams")
		_, _, err = client.Head(t.Context())
		must(t, err)

		time.Sleep(httpd.WriteTimeout + time.Second)
		_, err = readSeqs(t, client, 0)
		must(t, err)
	})
}

func TestAClientThatLeavesFreesItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _, _ := overPipes(t, streamOf("a", 1))
		enough := errors.New("enough")
		for range 2 * httpd.MaxConnections {
			if err := client.Events(t.Context(), 0, true, func(*event.Event) error { return enough }); !errors.Is(err, enough) {
				t.Fatal(err)
			}
			synctest.Wait()
		}
	})
}

func TestASlowFollowerIsCutOffAndMissesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _, _ := overPipes(t, streamOf("a", 50))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last, notices uint64
		err := client.Follow(ctx, 0, func(e *event.Event) error {
			if last++; e.Seq != last {
				t.Errorf("got seq %d, want %d", e.Seq, last)
			}
			if last == 50 {
				cancel()
			} else if last%10 == 0 {
				time.Sleep(2 * httpd.WriteTimeout)
			}
			return nil
		}, func(string) { notices++ })
		if !errors.Is(err, context.Canceled) || notices == 0 {
			t.Errorf("ended with %v after %d notices", err, notices)
		}
	})
}

func TestFollowersLeaveRoomForOtherClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, listener, _ := overPipes(t, streamOf("a", 1))
		for range maxFollowers {
			stall(t, listener, true)
		}
		expectError(t, client.Events(t.Context(), 0, true, func(*event.Event) error { return nil }), "too many followers")
		_, err := readSeqs(t, client, 0)
		must(t, err)
	})
}

func TestIdleConnectionsMakeWayAndFollowersDoNot(t *testing.T) {
	for _, sent := range []string{"", "GET /v1/sta", "GET / HTTP/1.1\r\nHost: oomwhy\r\nContent-Length: 9\r\n\r\n"} {
		synctest.Test(t, func(t *testing.T) {
			stream := streamOf("a", 1)
			client, listener, _ := overPipes(t, stream)
			said := follow(t, client, 0)
			said.expect("a:1")
			before := time.Now() // on synctest's clock
			var open atomic.Int32
			for range 2 * httpd.MaxConnections {
				conn := listener.dial()
				open.Add(1)
				go func() {
					_, _ = io.WriteString(conn, sent)
					_, _ = io.Copy(io.Discard, conn)
					open.Add(-1)
				}()
			}
			_, _, err := client.Head(t.Context())
			must(t, err)
			synctest.Wait()
			if waited := time.Since(before); waited > time.Second || open.Load() > httpd.MaxConnections {
				t.Errorf("after %q: answered in %v, with %d connections open", sent, waited, open.Load())
			}
			stream.add(1)
			said.expect("a:2")
			time.Sleep(httpd.WriteTimeout + time.Second)
			if open.Load() != 0 {
				t.Errorf("after %q: %d connections never time out", sent, open.Load())
			}
		})
	}
}

func TestAStalledClientDoesNotHoldUpAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, listener, stop := overPipes(t, streamOf("a", 1))
		stall(t, listener, true)
		before := time.Now() // on synctest's clock
		stop()
		if waited := time.Since(before); waited > time.Second {
			t.Errorf("the stop took %v", waited)
		}
	})
}
