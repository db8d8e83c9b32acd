package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// scanner reads the records of one segment. It passes over damaged lines and
// leaves out a torn end, which is a line or a batch that was never finished.
type scanner struct {
	// from is the lowest seq worth decoding.
	from  uint64
	sieve Sieve
	// end is where the torn end starts, or the segment's size.
	end     int64
	damaged int
	// err is the read error that ended the scan early.
	err error
}

// scan calls visit for each record, in order, until it returns false.
func (s *scanner) scan(r io.Reader, visit func(*record) bool) {
	var (
		lines  = bufio.NewReaderSize(r, 16<<10)
		offset int64
		batch  []*record
	)
	for {
		line, size, err := readLine(lines)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.err = err
			}
			return
		}
		offset += size
		if rec := s.decode(line); rec != nil {
			batch = append(batch, rec)
			if rec.More {
				continue
			}
		}
		// A damaged line ends a batch too: it may have been the last of it.
		for _, rec := range batch {
			if !visit(rec) {
				return
			}
		}
		batch, s.end = batch[:0], offset
	}
}

// decode returns nil for a line that is damaged or below from.
func (s *scanner) decode(line []byte) *record {
	if !intact(line) {
		s.damaged++
		// Damage that took a newline has joined a good line to a bad one.
		start := bytes.LastIndex(line, []byte(sealStart))
		if start <= 0 || !intact(line[start:]) {
			return nil
		}
		line = line[start:]
	}
	seq, ok := seqOf(line)
	if ok && seq < s.from {
		return nil
	}
	if at, stopped := s.sieve.stops(line); ok && stopped {
		return &record{Seq: seq, More: continues(line), stoppedAt: at}
	}
	var rec record
	if json.Unmarshal(line, &rec) != nil || rec.From > rec.Seq || rec.Event != nil && rec.Event.Seq != rec.Seq {
		s.damaged++
		return nil
	}
	return &rec
}
