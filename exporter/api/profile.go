package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/internal/httpd"
)

const (
	profilePath = "/v1/profile"
	// namingTime is what a request may take beyond its sampling, to look up names.
	namingTime = time.Minute
)

// ErrNotRoot means that someone other than root asked for a profile.
var ErrNotRoot = errors.New("only root may ask for a profile, since it makes the daemon act: use sudo")

// Profile samples the live workload at a cgroup for that long, up to event.MaxProfileTime, and returns
// an event of kind profile that is in no stream. Its errors wrap ErrNotRoot,
// event.ErrNoWorkload, event.ErrNoProfiles or event.ErrProfilerBusy where those apply.
func (c *Client) Profile(ctx context.Context, cgroup string, duration time.Duration) (*event.Event, error) {
	patient := Client{socket: c.socket, transport: c.transport.Clone()}
	patient.transport.ResponseHeaderTimeout += duration + namingTime
	query := url.Values{"cgroup": {cgroup}, "seconds": {strconv.FormatFloat(duration.Seconds(), 'f', -1, 64)}}
	return fetch[event.Event](ctx, &patient, http.MethodPost, profilePath+"?"+query.Encode(), "a profile")
}

// profileErrors are the refusals that keep their identity across the socket, by their status.
var profileErrors = map[int]error{
	http.StatusForbidden:      ErrNotRoot,
	http.StatusNotImplemented: event.ErrNoProfiles,
	http.StatusConflict:       event.ErrProfilerBusy,
}

// profileError rebuilds one of profileErrors with the daemon's own words. It is nil for any other status.
func profileError(status int, cause string) error {
	known := profileErrors[status]
	if known == nil || !strings.HasPrefix(cause, known.Error()) {
		return nil
	}
	return fmt.Errorf("%w%s", known, strings.TrimPrefix(cause, known.Error()))
}

type profileHandler struct {
	daemon Daemon
}

func (h *profileHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !isRoot(httpd.Conn(r)) {
		http.Error(w, ErrNotRoot.Error(), http.StatusForbidden)
		return
	}
	cgroup, duration, err := parseProfileQuery(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), duration+namingTime)
	defer cancel()
	// It fails only on a closed connection, which the write then reports.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(duration + namingTime + httpd.WriteTimeout))
	e, err := h.daemon.Profile(ctx, cgroup, duration)
	if err != nil {
		http.Error(w, err.Error(), profileStatus(err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	// It fails only once the client has left.
	_ = json.NewEncoder(w).Encode(e)
}

func profileStatus(err error) int {
	for status, known := range profileErrors {
		if errors.Is(err, known) {
			return status
		}
	}
	if errors.Is(err, event.ErrNoWorkload) {
		return http.StatusGone
	}
	return http.StatusServiceUnavailable
}

func parseProfileQuery(query url.Values) (cgroup string, duration time.Duration, err error) {
	cgroup = query.Get("cgroup")
	if cgroup == "" {
		return "", 0, errors.New("give the workload's cgroup as " + statusPath + " shows it, such as ?cgroup=/system.slice/cron.service")
	}
	if !query.Has("seconds") {
		return cgroup, 10 * time.Second, nil
	}
	seconds, err := strconv.ParseFloat(query.Get("seconds"), 64)
	inRange := seconds > 0 && seconds <= event.MaxProfileTime.Seconds()
	if err != nil || !inRange {
		return "", 0, fmt.Errorf("seconds=%q is not a number above 0 and up to %.0f", query.Get("seconds"), event.MaxProfileTime.Seconds())
	}
	return cgroup, time.Duration(seconds * float64(time.Second)), nil
}
