package journal

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Append sets the events' Schema, StreamID and Seq, queues them and returns the
// last seq. It never waits for the disk. Nobody may change the events afterwards.
//
// The mark is the caller's resume position. After a crash, either it and all of
// these events are recovered, or none. Nil repeats the previous mark, and there
// may be a mark and no events. After Close, events are only counted as lost.
func (j *Journal) Append(mark json.RawMessage, events ...*event.Event) uint64 {
	j.appending.Lock()
	defer j.appending.Unlock()
	switch {
	case j.closing:
		j.countLost(event.GapJournal, uint64(len(events)))
	case len(events) > 0 || len(mark) > 0 && !bytes.Equal(mark, j.mark):
		j.enqueue(j.newBatch(mark, events))
	}
	return j.seq
}

func (j *Journal) newBatch(mark json.RawMessage, events []*event.Event) *batch {
	b := &batch{from: j.seq + 1, last: j.seq, mark: j.mark, events: slices.Clone(events)}
	if json.Valid(mark) {
		b.mark = bytes.Clone(mark)
	} else if len(mark) > 0 {
		j.countFailure()
	}
	for _, e := range events {
		b.last++
		e.Schema, e.StreamID, e.Seq = event.Schema, j.streamID, b.last
	}
	j.encode(b)
	return b
}

// encode makes the batch's lines. An event that has no JSON form, or too long a
// one, gives its seq to a gap, since no consumer could print it either.
func (j *Journal) encode(b *batch) {
	if len(b.events) == 0 {
		// A number and a valid mark always encode.
		b.lines, _ = seal(nil, record{Seq: b.last, Mark: b.mark})
	}
	b.texts = make([][]byte, len(b.events))
	for i, e := range b.events {
		rec := record{Seq: e.Seq, More: true}
		if i == 0 && b.from < e.Seq {
			rec.From = b.from
		}
		if i == len(b.events)-1 {
			rec.More, rec.Mark = false, b.mark
		}
		lines, text, err := sealEvent(b.lines, rec, e)
		if err != nil || len(lines)-len(b.lines) > maxLine {
			b.events[i] = j.gapEvent(e.Seq, event.Gap{Cause: event.GapJournal, Lost: 1})
			lines, text, _ = sealEvent(b.lines, rec, b.events[i])
			j.countLost(event.GapJournal, 1)
		}
		b.lines, b.texts[i] = lines, text
	}
	b.size = len(b.lines) + batchOverhead
}

func (j *Journal) enqueue(b *batch) {
	j.mu.Lock()
	j.seq, j.mark = b.last, b.mark
	j.memory.push(b)
	if len(b.events) > 0 {
		j.checkpoint.bytesSince += int64(len(b.lines))
	}
	j.shed()
	impatient := j.impatient()
	j.mu.Unlock()
	j.wakeWriter.send()
	if impatient {
		j.wakeWatchdog.send()
	}
}

// shed keeps the backlog within its bound. The caller holds mu.
func (j *Journal) shed() {
	if dropped := j.memory.shed(j.released); dropped > 0 {
		j.stats.Lost[event.GapJournal] += dropped
	}
}

func (j *Journal) gapEvent(seq uint64, gap event.Gap) *event.Event {
	return &event.Event{
		Schema: event.Schema, StreamID: j.streamID, Seq: seq, Time: time.Now().UTC(),
		Node: j.options.Node, BootID: j.options.BootID, Kind: event.KindGap, Gap: &gap,
	}
}
