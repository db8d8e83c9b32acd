package episode

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

// announce makes events of an episode's edges. A group's episode is reported for
// its largest workload, and a workload is in one episode at a time.
func (e *Detector) announce(w *watch, edges []event.Pressure) {
	for _, edge := range edges {
		if edge.Phase == event.PhaseStart {
			subject := w.domain.Owner
			if largest := w.domain.Largest(); !subject.IsWorkload() && largest != nil {
				subject = largest
			}
			if e.reporting[subject] != nil {
				// Start afresh, so that this trouble is reported if it outlasts the other.
				w.tracker = &Tracker{}
				return
			}
			w.subject, subject.Episode, e.reporting[subject] = subject, edge.State, w
		}
		e.emit(e.eventOf(w, edge))
		if edge.Phase == event.PhaseEnd {
			delete(e.reporting, w.subject)
			w.subject.Episode, w.subject = "", nil
		}
	}
}

func (e *Detector) eventOf(w *watch, edge event.Pressure) *event.Event {
	subject, details := w.subject, e.cgroups.Describe(w.subject)
	parent, limit := w.domain.Path, w.domain.Limit
	if w.domain.Owner == subject {
		parent = ""
	}
	if edge.State == event.Throttled {
		limit = w.domain.High
	}
	edge.Message = Message(edge, registry.NameOf(&details.Workload), parent, limit)
	made := &event.Event{
		Time: time.Now(), Kind: event.KindPressure, Source: e.source, Workload: &details.Workload,
		Pressure: &edge, Memory: e.cgroups.Memory(subject, details),
		Domain: &event.Domain{Cgroup: w.domain.Path, Memory: new(w.domain.Settings())},
	}
	made.Domain.Memory.UsageBytes = new(w.domain.Usage)
	if edge.Phase == event.PhaseStart {
		e.addPast(made, subject)
	}
	return made
}

// addPast gives the start of an episode its workload's split and history.
func (e *Detector) addPast(made *event.Event, subject *registry.Cgroup) {
	if stat, err := subject.Files.FullStat(); err == nil {
		made.Memory.Split = stat.Split
	}
	made.History = e.cgroups.History(subject, made.Time, made.Memory)
}

// Interrupt ends the open episodes at shutdown, so that each start has its end.
func (e *Detector) Interrupt() {
	for _, w := range e.reporting {
		edges := w.tracker.End()
		edges[0].Interrupted = true
		e.announce(w, edges)
	}
	for _, edge := range e.node.tracker.End() {
		edge.Interrupted = true
		e.announceNode([]event.Pressure{edge})
	}
}
