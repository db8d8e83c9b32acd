package saved

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// repeatPause is how long after a signal another to the same victim belongs to the same kill.
const repeatPause = time.Minute

// addSignal reads a line of earlyoom or systemd-oomd.
func (q *queue) addSignal(m message) {
	if last := len(q.waiting) - 1; oomlog.TakesBack(m.text) {
		if last >= 0 && q.waiting[last].logged && q.waiting[last].host == m.host && m.since(q.waiting[last].dated).Abs() <= repeatPause {
			q.waiting = q.waiting[:last]
		}
		return
	}
	signal := oomlog.ParseSignal(m.text)
	if signal == nil {
		return
	}
	e := &event.Event{
		Kind: event.KindUserspaceKill, Source: event.SourceLog, Time: m.moment(), Signal: signal.Name, Victims: []event.Victim{signal.Victim},
		Sender: &event.Process{PID: m.writer.PID, Comm: m.sentence.Killer},
	}
	m.stamp(e)
	if signal.Victim.Cgroup != "" {
		e.Workload = new(workload.Identify(signal.Victim.Cgroup).Workload)
	}
	if signal.Domain != "" {
		e.Domain = &event.Domain{Cgroup: signal.Domain}
	}
	e.Diagnosis = diagnose.Diagnose(e)
	if slices.ContainsFunc(q.waiting, func(other entry) bool {
		return other.event != nil && sameSignal(e, other.event) && (!other.logged || other.host == m.host && m.since(other.dated).Abs() <= repeatPause)
	}) {
		q.summary.Repeated++
		return
	}
	q.add(entry{event: e, logged: true, host: m.host, dated: m})
}

// sameSignal says whether another event can be of the kill that a killer logged. A cgroup can be killed again, so there the time must not differ.
func sameSignal(logged, other *event.Event) bool {
	if other.Kind != event.KindUserspaceKill || len(other.Victims) == 0 {
		return false
	}
	victim := logged.Victims[0]
	if victim.PID != 0 {
		return victim.PID == other.Victims[0].PID && victim.Comm == other.Victims[0].Comm
	}
	return victim.Cgroup == other.Victims[0].Cgroup && cmp.Or(logged.Time, other.Time).Sub(other.Time).Abs() <= repeatPause
}
