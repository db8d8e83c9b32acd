package api

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

// oneWorkload is a daemon whose only workload has this cgroup.
type oneWorkload struct {
	Daemon
	cgroup string
}

func (w oneWorkload) Inspect(_ context.Context, cgroup string) (*event.WorkloadDetail, error) {
	if cgroup != w.cgroup {
		return nil, event.ErrNoWorkload
	}
	return &event.WorkloadDetail{Workload: event.Workload{Cgroup: cgroup}, ProcessCount: 2}, nil
}

func TestInspect(t *testing.T) {
	const cgroup = `/system.slice/a\x2db +&#?;%.service`
	client := clientOf(t, oneWorkload{cgroup: cgroup}, streamOf("a", 0))
	if got, err := client.Inspect(t.Context(), cgroup); err != nil || got.Workload.Cgroup != cgroup || got.ProcessCount != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := client.Inspect(t.Context(), "/other"); !errors.Is(err, event.ErrNoWorkload) {
		t.Errorf("another cgroup: %v", err)
	}
	if _, err := client.Inspect(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "?cgroup=") {
		t.Errorf("no cgroup: %v", err)
	}
}
