package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/internal/httpd"
)

const workloadPath = "/v1/workload"

type workloadHandler struct {
	daemon Daemon
	slots  httpd.Slots
}

func (h *workloadHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cgroup := r.URL.Query().Get("cgroup")
	if cgroup == "" {
		http.Error(w, "give the workload's cgroup as "+statusPath+" shows it, such as ?cgroup=/system.slice/cron.service", http.StatusBadRequest)
		return
	}
	if !h.slots.Take(w, "status requests") {
		return
	}
	defer h.slots.Release()
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	detail, err := h.daemon.Inspect(ctx, cgroup)
	switch {
	case errors.Is(err, event.ErrNoWorkload):
		// A 404 would read as a mistaken route.
		http.Error(w, err.Error(), http.StatusGone)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		// It fails only once the client has left.
		_ = json.NewEncoder(w).Encode(detail)
	}
}

// Inspect returns the last minute and the largest processes of the live workload at a cgroup.
func (c *Client) Inspect(ctx context.Context, cgroup string) (*event.WorkloadDetail, error) {
	return fetch[event.WorkloadDetail](ctx, c, http.MethodGet, workloadPath+"?cgroup="+url.QueryEscape(cgroup), "a workload")
}
