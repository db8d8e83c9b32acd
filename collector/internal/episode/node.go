package episode

import (
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

// While the node has memory to spare, its counters are read only every calmNodeTicks.
const calmNodeTicks = 2

// nodeWatch is the whole node, which can thrash though no cgroup is at a limit.
type nodeWatch struct {
	tracker Tracker
	last    *cgroupfs.HostReclaim
	// skip is how many ticks pass before the next reading.
	skip int
	// refaults counts those that no cgroup's limit explains. limitRefaults is what limits have explained since the last reading.
	refaults, limitRefaults uint64
	// waits is how long each workload had waited when the trouble first showed.
	waits map[*registry.Cgroup]wait
	// subject is the workload that the open episode is reported for. It may have gone since.
	subject event.Workload
}

// NodeState is the state of the whole node's episode, or "".
func (e *Detector) NodeState() event.PressureState { return e.node.tracker.State() }

// tickNode comes after the cgroups' readings, which tell how many of the node's refaults are theirs.
func (e *Detector) tickNode() {
	n := &e.node
	if n.skip > 0 {
		n.skip--
		return
	}
	now, err := e.host.Reclaim()
	if err != nil || now.Refaults == nil {
		return
	}
	if n.last != nil {
		refaults := *now.Refaults - min(*now.Refaults, *n.last.Refaults)
		n.refaults += refaults - min(refaults, n.limitRefaults)
	}
	short := n.last != nil && now.Shortages != n.last.Shortages
	reading := Reading{
		Node: true, At: e.cgroups.Now(), LimitHits: now.Shortages, Stalled: now.Stalled,
		Refaults: new(n.refaults), Reclaimed: &now.Reclaimed, MajorFaults: now.MajorFaults, Restored: now.Restored,
		RefaultSampling: now.RefaultSampling,
	}
	if short {
		memory, _ := e.host.Memory()
		reading.SizePages, reading.CachePages, reading.MappedPages = pages(memory.Total), pages(memory.Stat.Cache()), pages(memory.Stat.MappedCache())
	}
	e.announceNode(n.tracker.Observe(reading))
	switch {
	case n.tracker.Calm():
		n.waits = nil
		if !short {
			n.skip = calmNodeTicks - 1
		}
	case n.tracker.Starting():
		e.readWaits()
		if e.Processes != nil {
			e.Processes.Want("/")
		}
	}
	n.last, n.limitRefaults = &now, 0
}

// noteLimitRefaults keeps a cgroup that thrashes or streams at its own limit from counting against the node.
func (e *Detector) noteLimitRefaults(w *watch, now Reading) {
	before := w.reading
	w.reading = &now
	if before == nil || now.LimitHits == before.LimitHits && now.HighHits == before.HighHits {
		return
	}
	from, to := before.Refaults, now.Refaults
	if to == nil {
		// The cgroup counts no refaults, so all that it reclaimed may have come back.
		from, to = before.Reclaimed, now.Reclaimed
	}
	if from != nil && to != nil {
		e.node.limitRefaults += *to - min(*to, *from)
	}
}

func (e *Detector) announceNode(edges []event.Pressure) {
	root := e.cgroups.Find("/", 0)
	for _, edge := range edges {
		made := &event.Event{Time: time.Now(), Kind: event.KindPressure, Source: e.source, Pressure: &edge, Domain: &event.Domain{Cgroup: "/"}}
		if edge.Phase == event.PhaseStart {
			subject := e.nameParties(&edge, root)
			details := e.cgroups.Describe(subject)
			e.node.subject, made.Memory = details.Workload, e.cgroups.Memory(subject, details)
			if subject != root {
				e.addPast(made, subject)
			}
		}
		made.Workload, edge.Message = new(e.node.subject), NodeMessage(edge)
		e.emit(made)
	}
}
