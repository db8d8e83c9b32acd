package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/internal/httpd"
)

// statusTimeout leaves time to say so within the server's write timeout.
const statusTimeout = 20 * time.Second

type statusHandler struct {
	daemon Daemon
	slots  httpd.Slots
}

func (h *statusHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.slots.Take(w, "status requests") {
		return
	}
	defer h.slots.Release()
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	status, err := h.daemon.Status(ctx)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err := writeStatus(w, status); err != nil {
		panic(http.ErrAbortHandler) // a part must not pass for the whole
	}
}

// writeStatus encodes one workload at a time. Encoding the whole would take a
// buffer of megabytes on a large node, and encoding/json would keep it.
func writeStatus(w io.Writer, status *event.Status) error {
	head, err := json.Marshal(struct {
		*event.Status
		Hidden []struct{} `json:"workloads,omitempty"`
	}{Status: status})
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 16<<10) // keeps its first error for Flush
	_, _ = out.Write(bytes.TrimSuffix(head, []byte("}")))
	_, _ = out.WriteString(`,"workloads":[`)
	encoder := json.NewEncoder(out)
	for i := range status.Workloads {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if err := encoder.Encode(&status.Workloads[i]); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}
