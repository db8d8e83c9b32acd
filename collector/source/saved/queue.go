package saved

import (
	"hash/maphash"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
)

// An event waits until this many more have come, or one more after this many bytes of input. It can be
// merged with a repeat only while it waits, and the bound keeps memory from growing with the input.
const (
	queueLength = oomlog.MostUnannounced + 28
	queueBytes  = 2 << 20
)

// remembered is how many of the latest JSON events, at least, are known when they come again.
const remembered = 1 << 16

// queue holds events back for a while: a group kill grows after its first line, and in a
// system's journal the kernel's report is followed by oomwhy's fuller event of the same kill.
type queue struct {
	summary *Summary
	yield   func(*event.Event) error
	// err is what yield returned. Nothing is yielded after it.
	err error
	// offset is how much of the input has been read.
	offset  int
	waiting []entry
	// logged counts the events that were made from kernel logs.
	logged uint64
	// seen and seenBefore are two generations of the JSON events' identities.
	seen, seenBefore map[uint64]struct{}
	// forgot says that an older generation was let go. From then on only spans, which has
	// the lowest and highest seq of up to remembered streams, can tell that an event is new.
	forgot bool
	spans  map[uint64]span
}

type span struct{ lowest, highest uint64 }

// entry is an event, or a decision with its host and the line that dates it.
type entry struct {
	event    *event.Event
	decision *oomlog.Decision
	host     string
	// logged marks an event that was made of a killer's line, and has no number yet.
	logged bool
	dated  message
	offset int
}

type identity struct {
	node, stream string
	seq          uint64
	time         int64
}

var seed = maphash.MakeSeed()

func (q *queue) addDecision(d *oomlog.Decision, host string, dated message) {
	added := entry{decision: d, host: host, dated: dated}
	if slices.ContainsFunc(q.waiting, func(other entry) bool { return added.isKillOf(other.event) || added.repeats(other) }) {
		q.summary.Repeated++
		return
	}
	q.add(added)
}

func (q *queue) addEvent(e *event.Event) {
	// The events of different kernel logs have the same stream and numbers.
	if e.Source != event.SourceLog && q.isRepeat(identity{e.Node, e.StreamID, e.Seq, e.Time.UnixNano()}) {
		q.summary.Repeated++
		return
	}
	if at := slices.IndexFunc(q.waiting, func(other entry) bool { return other.isKillOf(e) }); at >= 0 {
		q.waiting = slices.Delete(q.waiting, at, at+1)
		q.summary.Repeated++
	}
	q.add(entry{event: e})
}

func (q *queue) isRepeat(id identity) bool {
	key := maphash.Comparable(seed, id)
	_, now := q.seen[key]
	_, before := q.seenBefore[key]
	if q.seen == nil || len(q.seen) == remembered {
		q.forgot = q.seenBefore != nil
		q.seen, q.seenBefore = map[uint64]struct{}{}, q.seen
	}
	q.seen[key] = struct{}{}
	if isNew := q.widenSpan(id); !isNew && q.forgot && !now && !before {
		q.summary.MaybeRepeated++
	}
	return now || before
}

// widenSpan notes an event's seq, and says whether it is surely the first with that seq in its stream.
func (q *queue) widenSpan(id identity) (isNew bool) {
	stream := maphash.Comparable(seed, [2]string{id.node, id.stream})
	s, known := q.spans[stream]
	if !known && len(q.spans) == remembered {
		return false
	}
	if !known {
		q.spans[stream] = span{id.seq, id.seq}
		return true
	}
	q.spans[stream] = span{min(s.lowest, id.seq), max(s.highest, id.seq)}
	return id.seq < s.lowest || id.seq > s.highest
}

func (en entry) victim() (victim event.Process, named bool) {
	if en.decision == nil || len(en.decision.Victims) == 0 {
		return victim, false
	}
	return en.decision.Victims[0].Process, true
}

// isKillOf says whether a decision is the kill that a daemon's event reports.
func (en entry) isKillOf(e *event.Event) bool {
	if en.logged {
		return e != nil && sameSignal(en.event, e)
	}
	victim, named := en.victim()
	if !named || e == nil || e.Kind != event.KindOOMKill || len(e.Victims) == 0 {
		return false
	}
	other := e.Victims[0]
	return victim.PID == other.PID && victim.Comm == other.Comm && (en.decision.Cgroup == "" || en.decision.Cgroup == other.Cgroup)
}

// repeats says whether two decisions are one, as when syslog and kern.log are read together.
func (en entry) repeats(other entry) bool {
	victim, named := en.victim()
	otherVictim, _ := other.victim()
	return named && victim == otherVictim && en.host == other.host && en.dated.uptime == other.dated.uptime &&
		en.dated.date == other.dated.date && (en.dated.hasUptime || en.dated.date != "") && en.decision.TaskCount <= other.decision.TaskCount
}

func (q *queue) add(added entry) {
	for len(q.waiting) >= queueLength || len(q.waiting) > 1 && q.offset-q.waiting[0].offset > queueBytes {
		q.pop()
	}
	added.offset = q.offset
	q.waiting = append(q.waiting, added)
}

func (q *queue) flush() {
	for len(q.waiting) > 0 {
		q.pop()
	}
}

func (q *queue) pop() {
	first := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	if q.err != nil || first.decision != nil && first.decision.Merged {
		return
	}
	if first.event == nil {
		first.event, first.logged = eventOf(first.decision, first.dated), true
		q.summary.note(first.decision)
	}
	if first.logged {
		q.logged++
		first.event.Seq, first.event.Node = q.logged, first.host
	}
	q.summary.Events++
	q.err = q.yield(first.event)
}
