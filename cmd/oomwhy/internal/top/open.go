package top

import (
	"context"

	"github.com/oomwhy/oomwhy/collector/event"
)

// hasIncident reports whether a row is known to have an event. Looking for one that may not exist can read the whole journal.
func hasIncident(w event.WorkloadStatus) bool {
	return w.LastKillSeq != 0 || w.LastOOMError != nil || !w.LastEvictionTime.IsZero() || w.Pressure.State != ""
}

// look finds what Enter shows for a row: a live workload as it is now, and its last incident.
func (t *Top) look(ctx context.Context, w event.WorkloadStatus) (*event.WorkloadDetail, *event.Event, error) {
	if w.Gone {
		last, err := t.LastEvent(ctx, w)
		return nil, last, err
	}
	live, err := t.Inspect(ctx, w.Workload.Cgroup)
	if !hasIncident(w) {
		return live, nil, err
	}
	last, lastErr := t.LastEvent(ctx, w)
	if lastErr != nil {
		err = lastErr
	}
	return live, last, err
}

// open covers the table with a row's report, or with only its last event.
func (s *session) open(ctx context.Context, w event.WorkloadStatus, eventOnly bool) {
	if s.searching {
		return
	}
	s.searching = true
	s.workers.Go(func() {
		var live *event.WorkloadDetail
		var last *event.Event
		var err error
		if eventOnly {
			last, err = s.LastEvent(ctx, w)
		} else {
			live, last, err = s.look(ctx, w)
		}
		send(ctx, s.changes, func() {
			s.searching = false
			s.model.live, s.model.opened, s.model.openScroll, s.model.notice = live, last, 0, ""
			if err != nil {
				s.model.notice = err.Error()
			}
		})
	})
}

// refresh keeps an open workload up to date. Once that has ended, its last picture stays.
func (s *session) refresh(ctx context.Context) {
	shown := s.model.live
	if shown == nil || s.refreshing {
		return
	}
	s.refreshing = true
	s.workers.Go(func() {
		live, err := s.Inspect(ctx, shown.Workload.Cgroup)
		send(ctx, s.changes, func() {
			s.refreshing = false
			switch {
			case s.model.live != shown:
			case err != nil:
				s.model.notice = "Stale (esc goes back): " + err.Error()
			default:
				s.model.live = live
			}
		})
	})
}
