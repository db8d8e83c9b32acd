package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/internal/httpd"
)

// Client talks to a daemon. It holds no connection between calls, and is safe
// for concurrent use. When a call's context ends, the call returns its error.
type Client struct {
	socket    string
	transport *http.Transport
}

// NewClient returns a client of the daemon on socket. It does not connect.
func NewClient(socket string) *Client {
	return &Client{socket: socket, transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
		DisableKeepAlives:     true,
		DisableCompression:    true,
		ResponseHeaderTimeout: httpd.WriteTimeout,
	}}
}

// Status returns the daemon's view of the node.
func (c *Client) Status(ctx context.Context) (*event.Status, error) {
	return fetch[event.Status](ctx, c, http.MethodGet, statusPath, "the status")
}

// Head returns the stream's id and its latest seq, 0 before the first event.
func (c *Client) Head(ctx context.Context) (streamID string, lastSeq uint64, err error) {
	reply, err := c.request(ctx, http.MethodHead, eventsPath)
	if err != nil {
		return "", 0, err
	}
	defer reply.Body.Close()
	return c.readHead(reply.Header)
}

// Events yields the events whose seq is above after, in order, and stops at the
// first error of yield, which it returns. It returns nil only when it has read
// all that is kept, and so never with follow. The daemon cuts off a caller
// whose yield blocks for half a minute.
func (c *Client) Events(ctx context.Context, after uint64, follow bool, yield func(*event.Event) error) error {
	reply, err := c.request(ctx, http.MethodGet, eventsTarget(after, follow))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return c.readEvents(ctx, reply.Body, follow, yield)
}

func eventsTarget(after uint64, follow bool) string {
	return fmt.Sprintf("%s?after=%d&follow=%t", eventsPath, after, follow)
}

// request returns a reply of status 200, whose body the caller closes.
func (c *Client) request(ctx context.Context, method, target string) (*http.Response, error) {
	if err := checkPath(c.socket); err != nil {
		return nil, fmt.Errorf("socket %s: %w", c.socket, err)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://oomwhy"+target, nil)
	if err != nil {
		return nil, err
	}
	reply, err := c.transport.RoundTrip(request)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, connectError(c.socket, err)
	case reply.StatusCode != http.StatusOK:
		defer reply.Body.Close()
		return nil, replyError(c.socket, reply)
	}
	return reply, nil
}

// fetch makes a request whose reply is one JSON value.
func fetch[T any](ctx context.Context, c *Client, method, target, what string) (*T, error) {
	reply, err := c.request(ctx, method, target)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	value := new(T)
	if err := json.NewDecoder(reply.Body).Decode(value); err != nil {
		return nil, fmt.Errorf("read %s from %s: %w", what, c.socket, err)
	}
	return value, nil
}

func (c *Client) readHead(header http.Header) (streamID string, lastSeq uint64, err error) {
	lastSeq, err = strconv.ParseUint(header.Get(lastSeqHeader), 10, 64)
	if err != nil {
		return "", 0, fmt.Errorf("the reply from %s has no valid %s: check that the socket is an oomwhy daemon's (--socket)", c.socket, lastSeqHeader)
	}
	return header.Get(streamIDHeader), lastSeq, nil
}

func (c *Client) readEvents(ctx context.Context, body io.Reader, follow bool, yield func(*event.Event) error) error {
	decoder := json.NewDecoder(body)
	for {
		// Two steps, to tell a broken connection from an event that no retry mends.
		var line json.RawMessage
		err := decoder.Decode(&line)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, io.EOF) && !follow:
			return nil
		case err != nil:
			return transientError{fmt.Errorf("the event stream from %s broke off (%w): the daemon stopped, or its log says why", c.socket, err)}
		}
		e := new(event.Event)
		if err := json.Unmarshal(line, e); err != nil {
			return fmt.Errorf("read an event from %s: %w; use the daemon's own version of oomwhy", c.socket, err)
		}
		if err := yield(e); err != nil {
			return err
		}
	}
}
