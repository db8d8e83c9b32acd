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

// hosts has a parser for each host's kernel, since their reports may be interleaved.
type hosts struct {
	summary *Summary
	queue   *queue
	byName  map[string]*host
	// current wrote the last line that named a host, and so also the lines without a prefix that continue it.
	current *host
	lines   int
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
	if m.sentence != nil && m.sentence.Killer != "" {
		h.queue.addSignal(m)
		return
	}
	// A line that names no host is another excerpt's, unless it can be the rest of an open report.
	if m.tagged || h.current == nil || m.dated() || !h.current.parser.InReport() || m.sentence != nil && m.sentence.Place == 1 {
		h.current = h.named(m.host)
	}
	host := h.current
	host.advance(m)
	read := host.parser.Line
	if !m.whole {
		read = host.parser.CutLine
	}
	begun, active := read(m.text, host.stamp)
	switch {
	case begun == nil:
	case begun.CutShort:
		// It is given up only at a later line, whose date is not its own.
		h.queue.addDecision(begun, host.name, host.reported)
	case !m.tagged && begun.Unreported:
		h.queue.addDecision(begun, "", m)
	default:
		h.queue.addDecision(begun, host.name, m)
	}
	if active {
		host.reported = m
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
	h.parser.Undated = !m.dated()
	switch {
	case m.hasUptime:
		h.stamp, h.parser.Resolution = m.uptime, 0
	case !m.dated():
		return
	case h.last.hasUptime && h.last.date == m.date && h.last.time.Equal(m.time):
		// Some syslog daemons leave the uptime off the later lines of a message.
		return
	default:
		h.stamp += m.since(h.last)
		h.parser.Resolution = time.Second
	}
	h.last = m
}

// since is the time from an earlier message, or 0 if their prefixes do not tell. Of another day it tells only that it is long.
func (m message) since(before message) time.Duration {
	switch {
	case m.hasUptime && before.hasUptime:
		return m.uptime - before.uptime
	case !m.time.IsZero() && !before.time.IsZero():
		return m.time.Sub(before.time)
	}
	now, known := timeOfDay(m.date)
	then, knownThen := timeOfDay(before.date)
	if !known || !knownThen {
		return 0
	}
	// The shorter way round the clock, so that midnight is no jump.
	step := (now-then+day+day/2)%day - day/2
	if step == now-then && dayOf(m.date) != dayOf(before.date) {
		return day
	}
	return step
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
