// Package probe turns what the eBPF programs record into observations.
package probe

import (
	"os"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

const (
	// recordsPerPoll keeps the loop answering while a backlog is read.
	recordsPerPoll = 64
	// volleyTime is how long a userspace killer may pause between the processes of one kill.
	volleyTime = 250 * time.Millisecond
)

// Kills reads the kill ring, after any rings that it replaced.
type Kills struct {
	programs *bpf.Kills
	file     *os.File
	// unread holds the ring being read, and those after it.
	unread []*bpf.Ring
	// cursor is past all that was reported; next is also past the volley.
	cursor, reported source.Cursor
	next             uint64
	skipUntil        time.Duration
	// lastRing says, for the records that were there at the start, the newest ring that has each.
	lastRing map[recordKey]uint32

	volley     *source.Signalled
	volleyEnds time.Duration

	watchesSignals bool
	undecodable    uint64
	err            error
}

// NewKills attaches the programs. With the tracepoint it observes only marks,
// which another source has to confirm.
func NewKills(loader *bpf.Loader, options bpf.KillOptions, resume Resume) (*Kills, error) {
	programs, err := loader.Kills(options)
	if err != nil {
		return nil, err
	}
	k := &Kills{programs: programs, watchesSignals: len(options.Killers) > 0}
	if k.file, err = programs.Ring.File(); err != nil {
		programs.Close()
		return nil, err
	}
	k.resume(resume)
	return k, nil
}

func (k *Kills) enter() {
	k.cursor = source.Cursor{Ring: k.unread[0].ID(), Offset: k.unread[0].Start()}
	k.next = k.cursor.Offset
}

// Confirmed says whether the programs see kills, and not only marks.
func (k *Kills) Confirmed() bool { return k.programs.Attach != bpf.Tracepoint }

// Files implements source.Source.
func (k *Kills) Files() []*os.File { return []*os.File{k.file} }

// Track implements source.Source. Records carry their own cgroups.
func (k *Kills) Track(source.Cgroup, bool) {}

// Forget implements source.Source.
func (k *Kills) Forget(uint64) {}

// Poll implements source.Source.
func (k *Kills) Poll(now time.Time, tick bool) (seen []source.Observation, again time.Time) {
	seen, more := k.read()
	if wait := k.volleyEnds - source.Uptime(); k.volley != nil && wait > 0 && len(k.unread) == 1 {
		again = now.Add(wait)
	} else if !more {
		seen = k.endVolley(seen)
	}
	if k.volley == nil {
		k.cursor.Offset = k.next
	}
	if !more && (tick || len(k.unread) > 1) {
		seen = k.losses(seen)
	}
	if !more && len(k.unread) > 1 {
		k.unread, more = k.unread[1:], true
		k.enter()
	}
	if k.cursor != k.reported {
		k.reported = k.cursor
		seen = append(seen, &source.Progress{Cursor: k.cursor})
	}
	if more {
		again = now
	}
	return seen, again
}

func (k *Kills) read() (seen []source.Observation, more bool) {
	ring := k.unread[0]
	for range recordsPerPoll {
		record, next, err := ring.Read(k.next)
		switch {
		case err != nil:
			k.undecodable++
		case record == nil:
			return seen, false
		case record.Uptime <= k.skipUntil:
		case len(k.unread) > 1 && k.lastRing[keyOf(record)] > ring.ID():
			// Old and new programs both ran for a moment.
		case k.volley != nil && record.Kind == bpf.Signal && record.Uptime <= k.volleyEnds && joins(k.volley, record):
			k.volley.Victims = append(k.volley.Victims, victimOf(&record.Victims[0]))
			k.volleyEnds = record.Uptime + volleyTime
		default:
			seen, k.cursor.Offset = k.endVolley(seen), k.next
			if record.Kind == bpf.Signal {
				k.volley, k.volleyEnds = signalledOf(record), record.Uptime+volleyTime
			} else {
				seen = append(seen, observationOf(record))
			}
		}
		k.next = next
	}
	return seen, true
}

func (k *Kills) endVolley(seen []source.Observation) []source.Observation {
	if k.volley != nil {
		seen, k.volley = append(seen, k.volley), nil
	}
	return seen
}

func (k *Kills) losses(seen []source.Observation) []source.Observation {
	var lost bpf.Losses
	if lost, k.err = k.unread[0].Losses(); k.err != nil || lost.Records <= k.cursor.LostRecords {
		return seen
	}
	loss := &source.Loss{Records: lost.Records - k.cursor.LostRecords, Visits: lost.Visits - k.cursor.LostVisits}
	k.cursor.LostRecords, k.cursor.LostVisits = lost.Records, lost.Visits
	return append(seen, loss)
}

// Holding implements source.KillSource.
func (k *Kills) Holding() bool {
	return len(k.unread) > 1 || k.volley != nil || k.next < k.unread[0].End()
}

// Commit implements source.KillSource.
func (k *Kills) Commit(cursor source.Cursor) {
	for len(k.programs.Replaced) > 0 && k.programs.Replaced[0].ID() < cursor.Ring {
		k.err = k.programs.Retire()
	}
	if cursor.Ring == k.programs.Ring.ID() {
		k.programs.Ring.Free(cursor.Offset)
	}
}

// Status implements source.Source.
func (k *Kills) Status() source.Status {
	programs := k.programs
	status := source.Status{
		Signals: []event.SourceStatus{attached(event.SignalOOMKill, programs.Attach, programs.Refusals)},
		Drops:   map[string]uint64{"undecodable_record": k.undecodable},
	}
	if k.watchesSignals {
		signals := attached(event.SignalUserspaceKill, bpf.Tracepoint, programs.SignalErr)
		signals.Up = programs.SignalErr == nil
		status.Signals = append(status.Signals, signals)
	}
	if programs.PinErr != nil {
		status.Warnings = append(status.Warnings, "pinning failed: "+source.OneLine(programs.PinErr))
	}
	if k.err != nil {
		status.Warnings = append(status.Warnings, "kill ring: "+source.OneLine(k.err))
	}
	return status
}

func attached(signal event.Signal, how bpf.Attach, refusals error) event.SourceStatus {
	return event.SourceStatus{Signal: signal, Source: event.SourceEBPF, Up: true, Detail: string(how), Cause: source.OneLine(refusals)}
}

// Close implements source.Source. Pinned programs go on recording.
func (k *Kills) Close() {
	_ = k.file.Close()
	k.programs.Close()
}
