package api

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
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
func stall(t *testing.T, listener *pipeListener) {
	_, err := io.WriteString(listener.dial(), "GET /v1/events?follow=true HTTP/1.1\r\nHost: oomwhy\r\n\r\n")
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
		for range maxStreams {
			stall(t, listener)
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

func TestSilentConnectionsAreCappedAndClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, listener, _ := overPipes(t, nil)
		first := listener.dial()
		for range httpd.MaxConnections - 1 {
			listener.dial()
		}
		synctest.Wait()
		select {
		case listener.conns <- first:
			t.Fatal("a connection over the cap was accepted")
		default:
		}
		if _, err := first.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("a silent connection ended with %v", err)
		}
	})
}

func TestAStalledClientDoesNotHoldUpAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, listener, stop := overPipes(t, streamOf("a", 1))
		stall(t, listener)
		before := time.Now() // on synctest's clock
		stop()
		if waited := time.Since(before); waited > time.Second {
			t.Errorf("the stop took %v", waited)
		}
	})
}
