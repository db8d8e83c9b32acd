package saved

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/source/oomlog"
)

// maxHosts bounds the hosts of a central syslog that are followed at once. The one that has been silent longest makes room.
const maxHosts = 64

// longestInterruption is how many other lines can come between two of a report.
const longestInterruption = 20000

// hosts has a parser for each host's kernel, since their reports may be interleaved.
type hosts struct {
	summary *Summary
	queue   *queue
	byName  map[string]*host
	// current wrote the last line that named a host, and so also the lines without a prefix that continue it.
	current *host
	lines   int
	// watchUntil is the number of the last line that may belong to a report that is open.
	watchUntil int
}

type host struct {
	name   string
	parser oomlog.Parser
	// stamp is the parser's clock: the uptime where the log has it, and otherwise one that follows the time of day.
	stamp time.Duration
	// last is the latest line that was dated, and reported the latest line of an OOM.
	last, reported message
	usedAt         int
}

func (h *hosts) read(m message) {
	if m.tagged || h.current == nil {
		h.current = h.named(m.host)
	}
	host := h.current
	// An unknown program's line can start with a date too, and must not move the clock.
	stamp, last := host.stamp, host.last
	host.advance(m)
	begun, active := host.parser.Line(m.text, host.stamp)
	if !active && !m.tagged {
		host.stamp, host.last = stamp, last
	}
	switch {
	case begun == nil:
	case begun.CutShort:
		// It is given up only at a later line, whose date is not its own.
		h.queue.addDecision(begun, host.name, host.reported)
	default:
		h.queue.addDecision(begun, host.name, m)
	}
	if !active {
		return
	}
	host.reported = m
	if host.parser.InReport() {
		h.watchUntil = h.summary.Lines + longestInterruption
	} else if !h.inReport() {
		h.watchUntil = 0
	}
}

func (h *hosts) inReport() bool {
	for _, host := range h.byName {
		if host.parser.InReport() {
			return true
		}
	}
	return false
}

func (h *host) advance(m message) {
	switch {
	case m.hasUptime:
		h.stamp, h.parser.Resolution = m.uptime, 0
	case m.date == "" && m.time.IsZero():
		return
	case h.last.hasUptime && h.last.date == m.date:
		// Some syslog daemons leave the uptime off the later lines of a message.
		return
	default:
		now, known := timeOfDay(m.date)
		if before, knownBefore := timeOfDay(h.last.date); known && knownBefore {
			// The shorter way round the clock, so that midnight is no jump.
			h.stamp += (now-before+day+day/2)%day - day/2
		}
		h.parser.Resolution = time.Second
	}
	h.last = m
}

func (h *hosts) named(name string) *host {
	h.lines++
	found := h.byName[name]
	if found == nil {
		if len(h.byName) == maxHosts {
			h.finish(slices.MinFunc(slices.Collect(maps.Values(h.byName)), byUse))
		}
		found = &host{name: name, parser: oomlog.Parser{Excerpt: true}}
		h.byName[name] = found
	}
	found.usedAt = h.lines
	return found
}

func byUse(a, b *host) int { return cmp.Compare(a.usedAt, b.usedAt) }

func (h *hosts) finish(host *host) {
	if d := host.parser.End(); d != nil {
		h.queue.addDecision(d, host.name, host.reported)
	}
	h.summary.Fruitless += host.parser.Fruitless()
	delete(h.byName, host.name)
}

func (h *hosts) end() {
	for _, host := range slices.SortedFunc(maps.Values(h.byName), byUse) {
		h.finish(host)
	}
	h.current = nil
}
