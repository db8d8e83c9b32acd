package probe

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/source"
)

// ResumeReader returns a Reader of the rings, oldest first, from where an earlier run in
// this boot had got to. If that run read none of them, what they recorded up to
// its last uptime is passed over. Both are zero if there was no such run.
func ResumeReader(rings []Ring, cursor source.Cursor, lastUptime time.Duration, uptime func() time.Duration) *RingReader {
	r := &RingReader{unread: rings, uptime: uptime}
	if i := slices.IndexFunc(rings, func(ring Ring) bool { return ring.ID() == cursor.Ring }); i >= 0 {
		r.unread, r.cursor = rings[i:], cursor
		r.cursor.Offset = min(max(cursor.Offset, rings[i].Start()), rings[i].End())
		r.next = r.cursor.Offset
		return r
	}
	r.skipUntil = lastUptime
	r.enter()
	// All of it is passed over now. A cursor in the midst of it would, after a crash, bring the rest back.
	for r.skipReported() && r.replaced() && lastUptime > 0 {
		r.unread = r.unread[1:]
		r.enter()
	}
	// Who reported these is unknown. If nobody did, the kernel's total will show it.
	lost, _ := r.unread[0].Losses()
	r.cursor.Offset, r.cursor.LostRecords, r.cursor.LostVisits = r.next, lost.Records, lost.Visits
	return r
}

// skipReported moves past the records up to skipUntil, and says whether that was all of the ring.
func (r *RingReader) skipReported() bool {
	for {
		record, next, err := r.unread[0].Read(r.next)
		if record == nil || record.Uptime > r.skipUntil {
			return record == nil && err == nil
		}
		r.next = next
	}
}
