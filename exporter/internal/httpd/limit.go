package httpd

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

// idleGrace lets a client that has just connected send its request before it can lose its place.
const idleGrace = 250 * time.Millisecond

// limiter is a listener that serves at most MaxConnections. At the cap, the
// connection that has been idle longest makes way for a new one, so that
// silent clients cannot keep a health check out. A connection is idle unless a
// handler runs for it: sending half a request does not hold a place.
type limiter struct {
	net.Listener
	// changed wakes Accept when a connection has closed or become idle.
	changed chan struct{}
	closed  chan struct{}
	closing sync.Once

	mu    sync.Mutex
	conns map[*limitedConn]struct{}
}

type limitedConn struct {
	net.Conn
	limiter *limiter
	// These are guarded by the limiter's mutex. HTTP/2 runs several handlers at once.
	handlers  int
	idleSince time.Time
}

type connKey struct{}

// Conn returns the connection of a request that is served by Run, as its listener accepted it.
func Conn(r *http.Request) net.Conn { return r.Context().Value(connKey{}).(*limitedConn).Conn }

// limit wraps the listener, and makes server tell it which connections are in use.
func limit(listener net.Listener, server *http.Server) *limiter {
	l := &limiter{
		Listener: listener, conns: map[*limitedConn]struct{}{},
		changed: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if secured, ok := conn.(*tls.Conn); ok {
			conn = secured.NetConn()
		}
		return context.WithValue(ctx, connKey{}, conn)
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connKey{}).(*limitedConn)
		l.update(func() { conn.handlers++ })
		defer l.update(func() { conn.handlers, conn.idleSince = conn.handlers-1, time.Now() })
		handler.ServeHTTP(w, r)
	})
	return l
}

func (l *limiter) update(change func()) {
	l.mu.Lock()
	change()
	l.mu.Unlock()
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Accept takes the client first, so that nobody is closed unless somebody waits.
func (l *limiter) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if err := l.makeRoom(); err != nil {
		accepted.Close()
		return nil, err
	}
	conn := &limitedConn{Conn: accepted, limiter: l, idleSince: time.Now()}
	l.update(func() { l.conns[conn] = struct{}{} })
	return conn, nil
}

func (l *limiter) makeRoom() error {
	for {
		full, idlest, since := l.survey()
		if !full {
			return nil
		}
		var graceOver <-chan time.Time
		if idlest != nil {
			left := idleGrace - time.Since(since)
			if left <= 0 {
				idlest.Close()
				continue
			}
			graceOver = time.After(left)
		}
		select {
		case <-graceOver:
		case <-l.changed:
		case <-l.closed:
			return net.ErrClosed
		}
	}
}

// survey says whether the cap is reached, and if so which connection has been idle longest.
func (l *limiter) survey() (full bool, idlest *limitedConn, since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.conns) < MaxConnections {
		return false, nil, since
	}
	for conn := range l.conns {
		if conn.handlers == 0 && (idlest == nil || conn.idleSince.Before(since)) {
			idlest, since = conn, conn.idleSince
		}
	}
	return true, idlest, since
}

func (l *limiter) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

func (c *limitedConn) Close() error {
	err := c.Conn.Close()
	c.limiter.update(func() { delete(c.limiter.conns, c) })
	return err
}
