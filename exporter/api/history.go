package api

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/exporter/internal/httpd"
)

const historyPath = "/v1/history"

// History returns the workloads' stored need, up to this moment.
func (c *Client) History(ctx context.Context, q history.Query) (*history.Stored, error) {
	query := url.Values{}
	setTime(query, "since", q.Since)
	reply, err := c.request(ctx, http.MethodGet, historyPath+"?"+query.Encode())
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	history, err := history.Read(reply.Body, q)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, fmt.Errorf("the history from %s broke off (%w): the daemon stopped, or its log says why", c.socket, err)
	}
	return history, nil
}

func (h *eventsHandler) history(daemon Daemon) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, sieve, err := parseSieve(r.URL.RawQuery, "since")
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if r.Method == http.MethodHead || !h.reads.Take(w, "event streams") {
			return
		}
		defer h.reads.Release()
		body := &patientWriter{Writer: w, control: http.NewResponseController(w)}
		out := bufio.NewWriterSize(body, 32<<10)
		err = daemon.ExportHistory(r.Context(), out, sieve.Since)
		if err != nil && !body.began {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		if err == nil {
			err = out.Flush()
		}
		if err == nil {
			return
		}
		if r.Context().Err() == nil {
			h.log.Warn().Err(err).Msg("the history could not be sent")
		}
		panic(http.ErrAbortHandler) // A part must not pass for the whole.
	}
}

// patientWriter gives each write its own deadline, so that only a client that stalls is cut off.
type patientWriter struct {
	io.Writer
	control *http.ResponseController
	began   bool
}

func (w *patientWriter) Write(data []byte) (int, error) {
	w.began = true
	// It fails only on a closed connection, which the write then reports.
	_ = w.control.SetWriteDeadline(time.Now().Add(httpd.WriteTimeout))
	return w.Writer.Write(data)
}
