package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// settle matches the log's decisions with the counters' credits, and reports
// those that have had time to become whole.
func (w *Watcher) settle(now time.Time) {
	if !w.due(now) {
		return
	}
	// One more look, since the daemon itself may have been stalled all this time.
	if w.log != nil {
		w.readLog(now)
	}
	w.readHost(now)
	w.locate(now)
	if !w.due(now) {
		return
	}
	quiet := w.quiet(now)
	ripe := func(since time.Time) bool { return quiet || now.Sub(since) >= longestHold }

	w.splitGroups(now)
	var unplaced, held []*decision
	for _, d := range w.parser.decisions {
		w.placeByMark(d)
		switch placed := cmp.Or(d.cgroup, d.group) != ""; {
		case !ripe(d.seen) && (!placed || d == w.parser.last):
			held = append(held, d)
		case d.reported:
			w.settleRest(d, now)
		case placed:
			w.settlePlaced(d, now)
		default:
			unplaced = append(unplaced, d)
		}
	}
	w.parser.decisions = held
	w.settleCredits(unplaced, ripe, now)
	if quiet {
		// These OOMs have had their kills, and must not explain the next one.
		for _, domain := range w.usedDomains {
			domain.oomAt = time.Time{}
		}
	}
	w.usedDomains = nil
}

func (w *Watcher) due(now time.Time) bool {
	overdue := len(w.parser.decisions) > 0 && now.Sub(w.parser.decisions[0].seen) >= longestHold
	for _, credit := range w.credits {
		overdue = overdue || now.Sub(credit.since) >= longestHold
	}
	return overdue || w.quiet(now)
}

func (w *Watcher) quiet(now time.Time) bool {
	wait := quietTime
	if w.parser.last != nil && w.parser.last.isGroup {
		wait = groupQuietTime
	}
	for _, credit := range w.credits {
		if credit.group != nil {
			wait = groupQuietTime
		}
	}
	return now.Sub(w.newsAt) >= wait && w.unlocated <= 0
}

// splitGroups gives back the lines that only looked like part of a group kill. The
// log does not mark where one ends, so an unrelated kill just after joins it.
func (w *Watcher) splitGroups(now time.Time) {
	for i := 0; i < len(w.parser.decisions); i++ {
		d := w.parser.decisions[i]
		if len(d.later) == 0 || d.group == "" {
			continue
		}
		inside, outside := w.creditsFor(d, now), int64(w.creditsWithin("/"))
		for _, other := range w.parser.decisions {
			if other != d && !cgroupfs.Within(cmp.Or(other.cgroup, other.group), d.group) {
				outside -= int64(other.visits)
			}
		}
		// Lines that the group's counters do not cover, and that some other counter does.
		if excess := min(int64(d.visits)-int64(inside), outside-int64(inside)); excess > 0 {
			others := d.disown(uint64(excess))
			w.parser.decisions = slices.Insert(w.parser.decisions, i+1, others...)
			if d == w.parser.last {
				w.parser.last = others[len(others)-1]
			}
		}
	}
}

// settlePlaced reports a decision whose cgroup is known.
func (w *Watcher) settlePlaced(d *decision, now time.Time) {
	live := w.readPath(cmp.Or(d.cgroup, d.group), now)
	owner, taken := w.takeCredits(d, now)
	if taken == 0 && live != nil && live.nameless > 0 {
		// The line came late, and the counter has already told of this kill.
		live.nameless--
		return
	}
	if owner != nil && (d.cgroup == "" || !d.isGroup) {
		d.cgroup = owner.Path
	}
	d.cgroup = cmp.Or(d.cgroup, d.group)
	w.report(d, cmp.Or(owner, live), now)
}

// settleRest accounts for the lines of a group kill that came after it was reported.
func (w *Watcher) settleRest(d *decision, now time.Time) {
	w.takeCredits(d, now)
	if visits := w.spend(d.visits, now); visits > 0 {
		w.seen = append(w.seen, &source.Loss{Visits: visits})
	}
}

// settleCredits reports the kills that only counters can place. They get the
// log's names only where one cgroup accounts for exactly the lines left over.
func (w *Watcher) settleCredits(unplaced []*decision, ripe func(time.Time) bool, now time.Time) {
	var lines uint64
	var cause source.Cause
	for i, d := range unplaced {
		if lines += d.visits; i == 0 {
			cause = d.cause
		} else if d.cause != cause {
			cause = source.CauseUnknown
		}
	}
	// A decision that is still held may be the one that the credit belongs to.
	alone := len(w.credits) == 1 && len(w.parser.decisions) == 0
	for c, credit := range w.credits {
		switch {
		case alone && credit.kills == lines:
			for _, d := range unplaced {
				d.cgroup = c.Path
				w.report(d, c, now)
			}
			delete(w.credits, c)
		case ripe(credit.since) && len(w.parser.decisions) == 0, now.Sub(credit.since) >= freshTime:
			w.settleNameless(c, credit, cause, now)
		}
	}
}

func (w *Watcher) settleNameless(c *cgroup, credit *credit, cause source.Cause, now time.Time) {
	d := decision{seen: credit.since, cause: cause, cgroup: c.Path, visits: 1}
	decisions, victims := credit.kills, uint64(1)
	if credit.group != nil {
		// The chosen victim is counted twice.
		d.isGroup, d.group, d.visits = true, credit.group.Path, w.creditsWithin(credit.group.Path)
		decisions, victims = 1, max(d.visits-1, 1)
	}
	for range decisions {
		d := d
		d.victims, d.omitted = []event.Victim{{}}, int(victims-1)
		w.nameByMarks(&d)
		w.takeCredits(&d, now)
		c.nameless++
		w.report(&d, c, now)
	}
}
