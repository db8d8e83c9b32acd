package saved

import (
	"bytes"

	"github.com/oomwhy/oomwhy/collector/source/oomlog"
)

// This file chooses the lines that are worth taking apart. They are gathered in batches, since only
// several lines together show whether they were wrapped, cut or reversed.

const (
	// afterSentence is how many lines after a sentence are read without a clue.
	afterSentence = 64
	// longestInterruption is how many other lines can come between two of a report.
	longestInterruption = 20000
	// A batch ends before the first line after batchLines that is not the rest of another, and at the latest with twice as many.
	batchLines = 512
	batchBytes = 1 << 20
)

type batch struct {
	// lines are of plain text, and records come from a structured export. A batch has one or the other.
	lines   []string
	records []message
	bytes   int
	// skipped is the last line that was passed over, which may be the start of a wrapped one.
	skipped []byte
	// seen counts the lines and records so far, and until is the last that will be read without a clue.
	seen, until int
	// lastSentence is how many had been seen when a batch last held one.
	lastSentence int
	// cutAt is the width at which earlier lines were cut, and unended says that the input stops within its last line.
	cutAt   int
	unended bool
}

// wants says whether a line or a record may belong to a report.
func (r *reader) wants(text []byte) bool {
	b := &r.batch
	b.seen++
	// An excerpt can start with any line of a report.
	b.until = max(b.until, afterSentence)
	if b.seen <= b.until || clues.finds(text) {
		if sentence, _ := oomlog.Find(string(text)); sentence != nil || bytes.Contains(text, []byte("gfp_mask")) {
			b.until = max(b.until, b.seen+afterSentence)
		} else if bytes.ContainsAny(text, `"`) {
			// In JSON an event, or a sentence behind escapes, shows only once it is decoded.
			b.until = max(b.until, b.seen)
		}
	}
	if b.seen == b.until+1 {
		r.readBatch()
		if b.seen < b.lastSentence+longestInterruption && (r.order.isWithinReport() || r.hosts.inReport()) {
			b.until = b.seen + batchLines
		}
	}
	return b.seen <= b.until
}

func (b *batch) passOver(line []byte) {
	b.skipped = append(b.skipped[:0], line[:min(len(line), longestWrapped)]...)
}

func (r *reader) addLine(text string) {
	b := &r.batch
	if len(b.records) > 0 || len(b.lines) >= batchLines && hasOwnPrefix(text) || len(b.lines) >= 2*batchLines || b.bytes > batchBytes {
		r.readBatch()
	}
	if len(b.skipped) > 0 {
		b.lines, b.skipped = append(b.lines, clean(string(b.skipped))), b.skipped[:0]
	}
	b.lines, b.bytes = append(b.lines, text), b.bytes+len(text)
}

func (r *reader) addRecord(m message) {
	b := &r.batch
	if len(b.lines) > 0 || len(b.records) >= batchLines || b.bytes > batchBytes {
		r.readBatch()
	}
	b.records, b.bytes, b.skipped = append(b.records, m), b.bytes+len(m.text), b.skipped[:0]
}

func (r *reader) readBatch() {
	b := &r.batch
	var sentences []message
	for _, m := range append(b.mend(), b.records...) {
		switch {
		case m.sentence == nil:
		case m.trusted():
			sentences, b.lastSentence = append(sentences, m), b.seen
			if !m.whole {
				r.summary.CutLines++
			}
		case m.sentence.Killer == "" && oomlog.NamesVictim(m.text):
			r.summary.ByProcess++
		}
	}
	b.lines, b.records, b.bytes = nil, nil, 0
	r.order.read(sentences)
}
