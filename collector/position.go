package collector

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/evidence"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/age"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// maxPending bounds the cursors that wait for the stream. The last is then moved forward instead.
const maxPending = 1024

// mark is stored with each batch of events: how far the kernel had been read.
// It and state are stored formats, so fields may be added but never changed.
type mark struct {
	BootID string        `json:"boot_id"`
	Uptime time.Duration `json:"uptime_ns"`
	// Time is the wall clock at that uptime, so that the next run knows of a step.
	Time time.Time `json:"time,omitzero"`
	// Kills is how much of the kernel's total the events account for.
	Kills  uint64        `json:"kills"`
	Cursor source.Cursor `json:"cursor,omitzero"`
}

// state is a checkpoint.
type state struct {
	Ledger json.RawMessage `json:"ledger"`
	// Final marks the checkpoint of an orderly stop. Pressure makes no events, so
	// only then are its counts up to date; restoring older ones would make them fall.
	Final    bool                       `json:"final,omitempty"`
	Pressure map[uint64]event.Levels    `json:"pressure,omitempty"`
	Evicted  evidence.ReportedEvictions `json:"evicted,omitzero"`
	Lives    ledger.Lives               `json:"lives,omitempty"`
}

// position ties the stream to the kill source.
type position struct {
	reconciler Reconciler
	// batch is the events since the last flush. cursor is past them, and has moved if it was not yet flushed.
	batch  []*event.Event
	cursor source.Cursor
	moved  bool
	// pending are cursors to commit once the stream has stored their seq.
	pending []pendingCursor
	// pressure holds restored counters, by cgroup id, until the cgroups are adopted.
	pressure map[uint64]event.Levels
}

type pendingCursor struct {
	seq    uint64
	cursor source.Cursor
}

// Restore takes up what an earlier run stored: its last checkpoint, the events
// after that, and its last mark. Any may be missing. It returns where that run
// had got to, which is zero unless it was in this boot. Call it before Run.
func (c *Collector) Restore(checkpoint json.RawMessage, events iter.Seq[*event.Event], lastMark json.RawMessage) (source.Cursor, time.Duration) {
	saved, err := c.restoreLedger(checkpoint)
	if err != nil {
		c.options.Log.Warn().Err(err).Msg("counters start again from the events that are kept")
	}
	c.evicted = saved.Evicted
	maps.Copy(c.lives, saved.Lives)
	if events != nil {
		for e := range events {
			c.beat()
			c.ledger.Apply(e)
			c.evicted.Apply(e)
			c.lives.Note(e, 0)
		}
	}
	var m mark
	if lastMark == nil || json.Unmarshal(lastMark, &m) != nil {
		return source.Cursor{}, 0
	}
	c.ledger.FollowClock(age.Reading{BootID: m.BootID, Uptime: m.Uptime, Time: m.Time})
	if m.BootID != c.options.BootID || m.Uptime > c.host.Uptime() {
		// Every kill of this boot came while no daemon ran.
		c.position.reconciler.Explained = 0
		return source.Cursor{}, 0
	}
	c.position.reconciler.Explained, c.position.pressure = m.Kills, saved.Pressure
	return m.Cursor, m.Uptime
}

func (c *Collector) restoreLedger(checkpoint json.RawMessage) (saved state, err error) {
	if checkpoint == nil {
		return saved, nil
	}
	err = json.Unmarshal(checkpoint, &saved)
	if err == nil {
		err = c.ledger.UnmarshalJSON(saved.Ledger)
	}
	if err != nil {
		return state{}, fmt.Errorf("read the checkpoint: %w", err)
	}
	if !saved.Final {
		c.ledger.ResetPressure()
	}
	return saved, nil
}

func (c *Collector) clock() age.Reading {
	return age.Reading{BootID: c.options.BootID, Uptime: c.host.Uptime(), Time: time.Now().UTC()}
}

func (c *Collector) mark() json.RawMessage {
	now := c.clock()
	// Numbers, a string and a time that Linux can show cannot fail to encode.
	text, _ := json.Marshal(mark{now.BootID, now.Uptime, now.Time.Truncate(time.Second), c.position.reconciler.Explained, c.position.cursor})
	return text
}

// flush hands the batch to the stream with the position after it, as one.
func (c *Collector) flush() {
	p := &c.position
	if len(p.batch) == 0 && !p.moved {
		return
	}
	seq := c.options.Stream.Append(c.mark(), p.batch...)
	if len(p.batch) > 0 {
		// The daemon has one processor, and the events should be written and printed before the rest of this pass.
		runtime.Gosched()
	}
	for _, e := range p.batch {
		c.tally.Count(e)
		if e.Workload != nil {
			c.lives.Note(e, mem.OrZero(c.cgroups.Find(e.Workload.Cgroup, 0)).ID)
		}
		c.profiler.armer.Stored(e)
	}
	if p.moved {
		p.pending = append(p.pending[:min(len(p.pending), maxPending-1)], pendingCursor{seq, p.cursor})
	}
	p.batch, p.moved = nil, false
}

// commit lets the kernel reuse the ring space of what the stream has stored.
func (c *Collector) commit() {
	p := &c.position
	for len(p.pending) > 0 && p.pending[0].seq <= c.safeSeq() {
		c.sources.kills.Commit(p.pending[0].cursor)
		p.pending = p.pending[1:]
	}
}

// safeSeq is the last event whose record the kernel need not keep. While the disk is
// in trouble, room for the next kills comes before a second copy of the last ones.
func (c *Collector) safeSeq() uint64 {
	if c.sources.kills.Crowded() {
		return c.options.Stream.Released()
	}
	return c.options.Stream.Stored()
}

func (c *Collector) checkpoint(final bool) {
	c.flush()
	saved := state{Final: final, Evicted: c.evicted, Lives: c.lives}
	if final {
		saved.Pressure = map[uint64]event.Levels{}
		for _, cgroup := range c.cgroups.Live() {
			if cgroup.Pressure.Low > 0 {
				saved.Pressure[cgroup.ID] = cgroup.Pressure
			}
		}
	}
	text, err := c.ledger.MarshalJSON()
	if err == nil {
		saved.Ledger = text
		text, err = json.Marshal(saved)
	}
	if err != nil {
		c.options.Log.Error().Err(err).Msg("cannot make a checkpoint")
		return
	}
	c.options.Stream.Checkpoint(c.mark(), text)
}
