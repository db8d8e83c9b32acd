package api

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// socketCheck is how often a Socket looks at its path. One lstat also sees a
// rename or a mount anywhere above the file, which an inotify watch would miss.
const socketCheck = 5 * time.Second

// Socket is a listener that makes its file again, and the file's directory,
// when they have been removed. It leaves alone
// a socket that another daemon serves, and any file that is no socket.
// One goroutine at a time may call Accept, which does the checking.
type Socket struct {
	path, group string
	log         zerolog.Logger
	interval    time.Duration

	mu       sync.Mutex
	listener *net.UnixListener
	// file is the listener's. No other file can have its inode while the listener is open.
	file fs.FileInfo
	// foreign is another's file that the last check found at the path.
	foreign fs.FileInfo
	// err is why the path cannot be mended, which is logged once.
	err    error
	closed bool
}

// OpenSocket makes the socket at path, and its directory. Only the daemon's own user
// can connect, and the members of group (a name or a number) if one is given.
func OpenSocket(path, group string, log zerolog.Logger) (*Socket, error) {
	return openSocket(path, group, log, socketCheck)
}

func openSocket(path, group string, log zerolog.Logger, interval time.Duration) (*Socket, error) {
	s := &Socket{path: path, group: group, log: log, interval: interval}
	if err := s.bind(); err != nil {
		return nil, err
	}
	return s, s.listener.SetDeadline(time.Now().Add(interval))
}

// bind replaces the listener. The connections that the old one accepted go on.
func (s *Socket) bind() error {
	made, err := listen(s.path, s.group)
	if err != nil {
		return fmt.Errorf("socket %s: %w", s.path, err)
	}
	listener := made.(*net.UnixListener)
	// By the time it is closed, the path may be another daemon's.
	listener.SetUnlinkOnClose(false)
	file, err := os.Lstat(s.path)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	if s.listener != nil {
		s.listener.Close()
	}
	s.listener, s.file = listener, file
	return nil
}

// Accept waits for the next client.
func (s *Socket) Accept() (net.Conn, error) {
	for {
		s.mu.Lock()
		listener := s.listener
		s.mu.Unlock()
		conn, err := listener.Accept()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return conn, err
		}
		if err := s.check(); err != nil {
			return nil, err
		}
	}
}

// check mends the path if it must, and sets the deadline that brings the next check.
func (s *Socket) check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	found, err := os.Lstat(s.path)
	switch {
	case err == nil && os.SameFile(found, s.file):
		s.foreign, s.err = nil, nil
	case err == nil && !os.SameFile(found, s.foreign):
		// A daemon that has bound its socket and does not listen yet looks like a
		// dead one. By the next check it will be listening.
		s.foreign = found
	default:
		s.mend()
	}
	return s.listener.SetDeadline(time.Now().Add(s.interval))
}

func (s *Socket) mend() {
	err := s.bind()
	switch {
	case err == nil:
		s.foreign = nil
		s.log.Warn().Str("socket", s.path).Msg("the socket was removed or replaced, and is made again")
	case s.err == nil:
		s.log.Error().Err(err).Msg("clients cannot reach this daemon; it goes on trying to make its socket again")
	}
	s.err = err
}

// Close removes the file, unless it is another's.
func (s *Socket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	s.closed = true
	found, err := os.Lstat(s.path)
	if err == nil && os.SameFile(found, s.file) {
		return errors.Join(os.Remove(s.path), s.listener.Close())
	}
	return s.listener.Close()
}

// Addr returns the socket's path.
func (s *Socket) Addr() net.Addr { return &net.UnixAddr{Name: s.path, Net: "unix"} }
