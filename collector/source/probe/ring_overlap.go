package probe

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
)

// settleTime is far longer than the moment between two programs on one hook.
const settleTime = 250 * time.Millisecond

// overlap finds the kills that both a replaced ring and a later one have. The
// old programs detach some time after the new ones attach, and until then both
// record every kill. The later ring's record is the one that is reported.
type overlap struct {
	// The records before end have been there since settleTime before settlesAt.
	end       uint64
	settlesAt time.Time
	// later holds the kills of the later rings. It is nil until they are read, after settlesAt.
	later map[killKey]bool
}

// killKey is the same in the records that old and new programs make of one kill. They may
// give pids in different namespaces, so it has the pid in the victim's own.
type killKey struct {
	kind    bpf.Kind
	pid     int
	started time.Duration
}

func keyOf(record *bpf.Record) killKey {
	if len(record.Victims) == 0 {
		return killKey{kind: record.Kind, pid: record.MarkedTID}
	}
	return killKey{record.Kind, cmp.Or(record.Victims[0].NSPID, record.Victims[0].PID), record.Victims[0].Started}
}

// settled says whether the record at a position in the first ring has been there
// so long that its twin, if it has one, is known.
func (o *overlap) settled(at uint64, rings []Ring, now time.Time) bool {
	if at >= o.end {
		*o = overlap{end: rings[0].End(), settlesAt: now.Add(settleTime)}
	}
	if now.Before(o.settlesAt) {
		return false
	}
	if o.later == nil {
		o.later = map[killKey]bool{}
		for _, ring := range rings[1:] {
			o.note(ring)
		}
	}
	return true
}

func (o *overlap) note(ring Ring) {
	for at := ring.Start(); ; {
		record, next, err := ring.Read(at)
		if record == nil && err == nil {
			return
		}
		at = next
		if err == nil {
			o.later[keyOf(record)] = true
		}
	}
}

func (o *overlap) inLaterRing(record *bpf.Record) bool { return o.later[keyOf(record)] }
