package oomlog

import (
	"slices"
	"time"
)

// MostUnannounced bounds the kills between the two lines of a chosen victim by which a group kill is known.
// The caller must still hold that many decisions, since they are then marked Merged.
const MostUnannounced = 100

// joinsUnannounced finds a group kill whose own line was filtered out, as by grep, and says whether a
// kill was taken into one. Only a group kill logs its chosen victim a second time.
func (p *Parser) joinsUnannounced(line *Decision) bool {
	d := p.latest
	if !p.Excerpt || p.report != nil || d == nil || !p.followsAtOnce(line) || line.Stamp < d.lastStamp {
		p.run = nil
		return false
	}
	same := func(other *Decision) bool {
		return len(other.Victims) > 0 && other.Victims[0].PID == line.Victims[0].PID && other.Victims[0].Comm == line.Victims[0].Comm
	}
	var lines []*Decision
	at := len(p.run) - 1
	for at >= 0 && !same(p.run[at]) {
		at--
	}
	switch {
	case d.unannounced && !same(d):
		// A further victim's second line shows that it was the chosen one of the next group.
		if at = slices.IndexFunc(d.later, same); at < 0 {
			return false
		}
		lines = d.cutLines(uint64(len(d.later) - at))
		lines[0].lastStamp = lines[0].Stamp
	case d.IsGroup, at < 0, p.Undated && p.run[at] == d && d.Unreported:
		return false
	default:
		lines = p.run[at:]
	}
	group := lines[0]
	group.IsGroup, group.unannounced = true, true
	for _, other := range append(lines[1:], line) {
		other.Merged = true
		group.later = append(group.later, &Decision{
			Stamp: other.Stamp, Cause: other.Cause, Victims: other.Victims[:1:1], Kills: 1, AnonBytes: other.AnonBytes, virtualBytes: other.virtualBytes, Unreported: true,
		})
		group.addLine(other)
	}
	p.regrouped = !d.unannounced || d == group
	p.run = nil
	p.setLatest(group)
	return true
}

// followsAtOnce says whether a kill can be of the same run of the OOM killer as the one before it.
func (p *Parser) followsAtOnce(line *Decision) bool {
	return line.Cause == p.lastCause && within(line.Stamp, p.latest.lastStamp, groupPause+p.Resolution)
}

func within(a, b, pause time.Duration) bool { return (a - b).Abs() <= pause }
