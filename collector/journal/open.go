package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age"
)

// Recovered is what an earlier run left behind.
type Recovered struct {
	// Checkpoint is the latest state stored, or nil if there is no whole one.
	Checkpoint json.RawMessage
	// Events yields the stored events after Checkpoint, or all that are kept,
	// from disk. Range over it once, before the first Append or Checkpoint.
	// What it finds missing is counted in Stats and not yielded.
	Events iter.Seq[*event.Event]
	// Mark is the last one stored, with events or with a checkpoint, or nil.
	Mark json.RawMessage
	// LastSeq is the last seq of earlier runs. Read after it to follow this
	// run, whose first event may be a gap that Open has appended.
	LastSeq uint64
}

// Open creates or recovers the journal in options.Dir and locks it. It refuses
// a directory that is locked, or has a newer format, and leaves it untouched.
// A full, read-only or frozen disk is no error: see Err.
func Open(options Options) (*Journal, Recovered, error) {
	d := realDisk()
	if options.Disk != nil {
		d.writeAt, d.sync = options.Disk.WriteAt, options.Disk.Sync
	}
	j, recovered, err := open(options, d)
	if err != nil {
		return nil, Recovered{}, fmt.Errorf("open the journal: %w", err)
	}
	return j, recovered, nil
}

func open(options Options, d disk) (*Journal, Recovered, error) {
	if options.MaxBytes < 0 || options.MaxAge < 0 {
		return nil, Recovered{}, fmt.Errorf("its size (%d) and age (%s) must not be negative", options.MaxBytes, options.MaxAge)
	}
	options.MaxBytes = cmp.Or(options.MaxBytes, DefaultMaxBytes)
	options.MaxAge = cmp.Or(options.MaxAge, DefaultMaxAge)
	if options.clock == nil {
		options.clock = age.System(options.BootID)
	}
	h, err := newHome(options, d)
	if err != nil {
		return nil, Recovered{}, err
	}
	var before past
	err = h.acquire()
	if err == nil {
		before, err = recoverPast(h, options.BootID)
	} else if isTransient(err) {
		before, err = noPast(), nil
	}
	if err != nil {
		h.unlock()
		return nil, Recovered{}, err
	}
	j := newJournal(options, h, before)
	j.begin(before)
	return j, Recovered{
		Checkpoint: before.checkpoint.State,
		Events:     j.replay(before.checkpoint.Seq, before.seq),
		Mark:       before.mark(),
		LastSeq:    before.seq,
	}, nil
}

func newJournal(options Options, h *home, before past) *Journal {
	j := &Journal{
		options: options, streamID: before.streamID, skipped: before.skipped, home: h,
		store:      newStore(options, h, before),
		wakeWriter: make(signal, 1), wakeSyncer: make(signal, 1),
		wakeWatchdog: make(signal, 1), wakeReporter: make(signal, 1),
		watchdog: time.NewTimer(writePatience),
		claimed:  make(chan struct{}), written: make(chan struct{}), done: make(chan struct{}),
		seq: before.seq, mark: before.mark(),
		memory:   memory{storedSeq: before.seq},
		released: before.seq, advanced: make(chan struct{}),
		stats: Stats{Lost: map[event.GapCause]uint64{}},
	}
	j.watchdog.Stop()
	if len(before.spooled) > 0 {
		j.memory.storedSeq = before.spooled[0].from - 1
	}
	for _, b := range before.spooled {
		j.encode(b)
		j.memory.push(b)
	}
	return j
}

// claimPatience is how long Open waits for the directory to be marked as in use.
const claimPatience = 2 * time.Second

// begin starts the journal's goroutines. Unless the disk hangs, the directory is
// marked as in use before anything is released.
func (j *Journal) begin(before past) {
	log := &j.options.Log
	if before.end.damaged > 0 {
		log.Warn().Int("lines", before.end.damaged).Str("file", segmentPath(j.home.dir, before.end.segment.first)).
			Msg("the journal has damaged lines")
	}
	if before.checkpointDamaged {
		log.Warn().Msg("the journal's checkpoint is damaged; replaying every event that is kept")
	}
	if before.unsure {
		j.skip()
		log.Warn().Uint64("seq", j.seq).Msg("the journal may have lost its last events, as in a power loss; skipping ahead")
	}
	now := state{
		Format: format, StreamID: j.streamID, BootID: j.options.BootID,
		PID: os.Getpid(), High: j.seq, Mark: j.mark, Skipped: j.skipped,
	}
	j.home.state.state, j.home.copy.state = now, now
	if err := j.home.keepCopy(); err != nil {
		log.Warn().Err(err).Msg("cannot keep a copy of the journal's high-water mark")
	}
	if j.home.spool.replace(j.memory.unstored()) != nil {
		j.countFailure()
	}
	j.wakeWriter.send()
	go j.write()
	go j.sync(before.synced)
	go j.watch()
	go j.report()
	select {
	case <-j.claimed:
	case <-time.After(claimPatience):
	}
}

// skipDistance is far more events than can be released and not yet flushed.
const skipDistance = 1_000_000

// skip moves seq past any that an earlier run may have released.
func (j *Journal) skip() {
	j.skipped = j.seq + skipDistance
	gap := j.gapEvent(j.skipped, event.Gap{Cause: event.GapJournal})
	b := &batch{from: j.seq + 1, last: j.skipped, mark: j.mark, events: []*event.Event{gap}}
	j.encode(b)
	j.enqueue(b)
}

func (j *Journal) replay(after, last uint64) iter.Seq[*event.Event] {
	return func(yield func(*event.Event) bool) {
		c := j.newCursor(after, func(e *event.Event) error {
			if !yield(e) {
				return errEnough
			}
			return nil
		})
		c.missing = func(gap *event.Event) error {
			j.countLost(event.GapJournal, gap.Gap.Lost)
			j.options.Log.Warn().Uint64("seq", gap.Seq).Uint64("lost", gap.Gap.Lost).Msg("events are missing from the journal")
			return nil
		}
		for c.wants(last) {
			j.step(c, last)
		}
	}
}
