package explain

import (
	"cmp"
	"fmt"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/collector/event"
)

// shared reports whether the memory that ran out was not the workload's alone.
func shared(e *event.Event) bool {
	if e.Limitation == nil {
		return false
	}
	scope := e.Limitation.Scope
	return scope == event.ScopeParent || scope == event.ScopeNode || scope == event.ScopeNUMA
}

func isOwn(e *event.Event, c event.Consumer) bool {
	return e.Workload != nil && c.Workload.Cgroup == e.Workload.Cgroup
}

// ownUsage is the most that the victim's workload is known to have held at the end.
func ownUsage(e *event.Event) (usage uint64, known bool) {
	if n := memoryOf(e).UsageBytes; n != nil {
		usage, known = *n, true
	}
	if r := rampOf(e); r != nil {
		usage, known = max(usage, r.last().UsageBytes), true
	}
	for _, c := range e.Consumers {
		if isOwn(e, c) {
			usage, known = max(usage, c.UsageBytes), true
		}
	}
	return usage, known
}

// capacity is the size of the domain, or 0 when that is unknown.
func capacity(e *event.Event) uint64 {
	m := domainMemoryOf(e)
	return *cmp.Or(m.LimitBytes, m.UsageBytes, new(uint64))
}

// culprit is a neighbour that held a fifth of the domain, not within its
// request, and either far more than the victim's workload or more than it was
// promised while that workload kept to its own promise.
func culprit(e *event.Event) *event.Consumer {
	own, known := ownUsage(e)
	if !shared(e) || !known {
		return nil
	}
	request := memoryOf(e).RequestBytes
	ownWithin := request != nil && own <= *request
	for _, c := range e.Consumers {
		within := c.RequestBytes != nil && c.UsageBytes <= *c.RequestBytes
		if isOwn(e, c) || within || c.UsageBytes < capacity(e)/5 {
			continue
		}
		if c.UsageBytes/3*2 > own || ownWithin && c.RequestBytes != nil {
			return &c
		}
	}
	return nil
}

func describeCulprit(e *event.Event) string {
	c := culprit(e)
	if c == nil {
		return ""
	}
	text := render.Name(&c.Workload) + " held " + event.FormatBytes(c.UsageBytes)
	if c.RequestBytes != nil {
		return text + sized(" against a request of %s", c.RequestBytes)
	}
	return text
}

// scoreAdvice describes a victim whose oom_score_adj outweighed its size while
// a neighbour was far larger. The kernel adds a thousandth of the domain to a
// process's size for each point.
func scoreAdvice(e *event.Event) string {
	if !shared(e) || len(e.Victims) == 0 {
		return ""
	}
	v := e.Victims[0]
	if v.OOMScoreAdj == nil || *v.OOMScoreAdj <= 0 || v.RSSBytes == nil {
		return ""
	}
	handicap := capacity(e) / 1000 * uint64(*v.OOMScoreAdj)
	for _, c := range e.Consumers {
		if !isOwn(e, c) && c.UsageBytes/2 > *v.RSSBytes && handicap > *v.RSSBytes {
			return fmt.Sprintf("A small victim: its oom_score_adj of %d counted as %s on top of its %s. %s",
				*v.OOMScoreAdj, event.FormatBytes(handicap), event.FormatBytes(*v.RSSBytes), scoreRemedy(e.Workload))
		}
	}
	return ""
}

func scoreRemedy(w *event.Workload) string {
	if w != nil && (w.QoS == event.QoSBurstable || w.QoS == event.QoSBestEffort) {
		return "A larger request lowers it."
	}
	return "Lower it to protect the process."
}
