package probe

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/source"
)

// Resume is how far an earlier run in this boot had got. The zero value is none.
type Resume struct {
	Cursor source.Cursor
	// Uptime is when that was. It is used if the run read none of the rings that are there now.
	Uptime time.Duration
}

// recordKey is the same in the records that old and new programs make of one kill.
type recordKey struct {
	kind    bpf.Kind
	pid     int
	started time.Duration
}

func keyOf(record *bpf.Record) recordKey {
	if len(record.Victims) == 0 {
		return recordKey{}
	}
	return recordKey{record.Kind, record.Victims[0].PID, record.Victims[0].Started}
}

func (k *Kills) resume(from Resume) {
	k.unread = append(slices.Clone(k.programs.Replaced), k.programs.Ring)
	if i := slices.IndexFunc(k.unread, func(r *bpf.Ring) bool { return r.ID() == from.Cursor.Ring }); i >= 0 {
		k.unread, k.cursor = k.unread[i:], from.Cursor
		k.cursor.Offset = min(max(k.cursor.Offset, k.unread[0].Start()), k.unread[0].End())
		k.next = k.cursor.Offset
	} else {
		k.enter()
		k.skipUntil = from.Uptime
		// Who reported these is unknown. If nobody did, the kernel's total will show it.
		lost, _ := k.unread[0].Losses()
		k.cursor.LostRecords, k.cursor.LostVisits = lost.Records, lost.Visits
	}
	k.lastRing = map[recordKey]uint32{}
	for _, ring := range k.unread[1:] {
		for at := ring.Start(); ; {
			record, next, err := ring.Read(at)
			if record == nil && err == nil {
				break
			}
			if at = next; err == nil {
				k.lastRing[keyOf(record)] = ring.ID()
			}
		}
	}
}
