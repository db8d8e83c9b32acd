package saved

import (
	"cmp"
	"slices"
)

// mostTurned bounds the bytes of a log that runs backwards that are held to be turned round. Only its sentences count.
const mostTurned = 8 << 20

// order turns round a log that has its newest line first, as journalctl -r and most log stores give it.
type order struct {
	summary *Summary
	hosts   *hosts
	// held has the sentences since the log was seen to run backwards.
	held  []message
	bytes int
}

func (o *order) read(sentences []message) {
	if way := direction(sentences); way > 0 || way == 0 && len(o.held) == 0 {
		o.release()
		for _, m := range sentences {
			o.hosts.read(m)
		}
		return
	}
	for _, m := range sentences {
		const overhead = 300
		if o.bytes > mostTurned && !o.isWithinReport() || o.bytes > 2*mostTurned {
			o.summary.Unturned = true
			o.release()
		}
		o.held, o.bytes = append(o.held, m), o.bytes+len(m.text)+overhead
	}
}

// isWithinReport says that the first line of a report, which comes last here, is still to come.
func (o *order) isWithinReport() bool {
	return len(o.held) > 0 && o.held[len(o.held)-1].sentence.Place != 1
}

// release reads what is held, oldest first. The lines of one message have only one prefix, and keep their order.
func (o *order) release() {
	dated := slices.ContainsFunc(o.held, message.dated)
	for end, start := len(o.held), len(o.held)-1; start >= 0; start-- {
		if start == 0 || !dated || o.held[start].dated() && !o.held[start].continues {
			for _, m := range o.held[start:end] {
				o.hosts.read(m)
			}
			end = start
		}
	}
	o.held, o.bytes = nil, 0
}

// direction is positive if more of some sentences follow the one before them than precede it. Their times
// decide that, and where those are the same, their places in a report.
func direction(sentences []message) (votes int) {
	latest := map[string]message{}
	for _, m := range sentences {
		if m.continues {
			continue
		}
		before, seen := latest[m.host]
		step := m.since(before)
		switch {
		case !seen:
		case step != 0 && step.Abs() < day/2:
			votes += cmp.Compare(step, 0)
		case step == 0 && m.sentence.Place != 0 && before.sentence.Place != 0:
			votes += cmp.Compare(m.sentence.Place, before.sentence.Place)
		}
		if m.sentence.Place != 0 || !seen || step != 0 {
			latest[m.host] = m
		}
	}
	return votes
}
