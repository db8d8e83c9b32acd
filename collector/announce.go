package collector

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/episode"
	"github.com/oomwhy/oomwhy/collector/event"
)

// announce makes events of an episode's edges. A group's episode is reported for
// its largest workload, and a workload is in one episode at a time.
func (c *Collector) announce(w *watch, edges []event.Pressure) {
	for _, edge := range edges {
		if edge.Phase == event.PhaseStart {
			n := w.domain.owner
			if largest := largestBelow(w.domain); !n.isWorkload() && largest != nil {
				n = largest
			}
			if n.episode != nil {
				// Start afresh, so that this trouble is reported if it outlasts the other.
				w.tracker = &episode.Tracker{}
				return
			}
			w.subject, n.episode = n, w
		}
		c.emit(c.episodeEvent(w, edge))
		if edge.Phase == event.PhaseEnd {
			w.subject.episode, w.subject = nil, nil
		}
	}
}

func (c *Collector) episodeEvent(w *watch, edge event.Pressure) *event.Event {
	n, details := w.subject, c.describe(w.subject)
	parent, limit := w.domain.Path, w.domain.limit
	if w.domain.owner == n {
		parent = ""
	}
	if edge.State == event.Throttled {
		limit = w.domain.high
	}
	edge.Message = episode.Message(edge, nameOf(&details.Workload), parent, limit)
	e := &event.Event{
		Time: time.Now(), Kind: event.KindPressure, Source: c.pressureSource, Workload: &details.Workload,
		Pressure: &edge, Memory: c.memoryOf(n, details),
		Domain: &event.Domain{Cgroup: w.domain.Path, Memory: new(configuredMemory(w.domain))},
	}
	e.Domain.Memory.UsageBytes = new(w.domain.usage)
	if edge.Phase == event.PhaseStart {
		if stat, err := n.FullStat(); err == nil {
			e.Memory.Split = splitOf(stat, "")
		}
		e.History = c.historyUntil(n, e.Time, e.Memory.UsageBytes)
	}
	return e
}

// interruptEpisodes ends the open episodes at shutdown, so that each start has its end.
func (c *Collector) interruptEpisodes() {
	for _, w := range c.watches {
		if w.subject != nil {
			edges := w.tracker.End()
			edges[0].Interrupted = true
			c.announce(w, edges)
		}
	}
}
