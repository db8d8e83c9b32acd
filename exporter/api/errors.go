package api

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"syscall"

	"github.com/oomwhy/oomwhy/collector/event"
)

// The client's errors wrap these, and add the socket's path and what to do.
var (
	// ErrNoDaemon means that nothing listens on the socket.
	ErrNoDaemon = errors.New("no oomwhy daemon is listening")
	// ErrPermission means that this user may not open the socket.
	ErrPermission = errors.New("permission denied")
	// ErrNotReady means that the daemon answers, but has no status to give yet.
	ErrNotReady = errors.New("the daemon is not ready")
)

// transientError marks a failure that a later connection may not meet.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// connectError explains a request that got no reply.
func connectError(socket string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOTDIR):
		err = fmt.Errorf("%w on %s: start one with `sudo oomwhy run`, or name its socket (--socket)", ErrNoDaemon, socket)
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w on %s: use sudo, or join the group that the daemon shares its socket with (--socket-group)", ErrPermission, socket)
	default:
		err = fmt.Errorf("the daemon on %s did not answer: %w", socket, err)
	}
	return transientError{err}
}

// replyError explains a reply other than 200.
func replyError(socket string, reply *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(reply.Body, 1024)) // the status is enough to go by
	cause := strings.Join(strings.Fields(string(body)), " ")
	if err := profileError(reply.StatusCode, cause); err != nil {
		return err
	}
	switch reply.StatusCode {
	case http.StatusServiceUnavailable:
		return transientError{fmt.Errorf("%w (%s): try again in a moment, and read its log if this lasts", ErrNotReady, cause)}
	case http.StatusGone:
		return event.ErrNoWorkload
	case http.StatusTooManyRequests:
		return transientError{fmt.Errorf("the daemon on %s has %s", socket, cause)}
	}
	return fmt.Errorf("%s answered %s %q: check that the socket is that of an oomwhy daemon of this version (--socket)", socket, reply.Status, cause)
}
