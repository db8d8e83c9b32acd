package journal

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// survey is what the first lines of a directory's files say.
type survey struct {
	dir      string
	segments []uint64
	// state is nil if it is missing or damaged.
	state    *state
	streamID string
}

// surveyDir changes nothing, and fails on a newer format.
func surveyDir(dir string) (survey, error) {
	found := survey{dir: dir}
	var s state
	ok, err := readHead(filepath.Join(dir, stateName), &s)
	if err != nil {
		return found, err
	}
	if ok {
		found.state, found.streamID = &s, s.StreamID
	}
	found.segments, err = listSegments(dir)
	if err != nil {
		return found, err
	}
	for _, first := range slices.Backward(found.segments) {
		var header record
		if _, err := readHead(segmentPath(dir, first), &header); err != nil {
			return found, err
		}
		found.streamID = cmp.Or(found.streamID, header.StreamID)
	}
	return found, nil
}

// ending is where the stored stream ends.
type ending struct {
	segment segment
	seq     uint64
	// mark is the last one stored, as of markSeq.
	mark    json.RawMessage
	markSeq uint64
	// streamID is from the events, for when every header is damaged.
	streamID string
	damaged  int
	// err says that the last segment could not be read, so seq may be too low.
	err error
}

// segment is the one that takes the next write.
type segment struct {
	first   uint64
	size    int64
	created time.Time
	// latest is the highest time that the wall clock is known to have shown at a write.
	latest time.Time
}

func (s *segment) noteTime(at time.Time) {
	if at.After(s.latest) {
		s.latest = at
	}
}

// ending reads the last segment, and earlier ones only if it has no record.
func (s survey) ending() ending {
	end := ending{segment: segment{first: 1}}
	for i, first := range slices.Backward(s.segments) {
		var (
			scan    scanner
			found   = segment{first: first}
			records int
		)
		end.seq = max(end.seq, first-1)
		err := scanFile(segmentPath(s.dir, first), &scan, func(rec *record) bool {
			records++
			if rec.Format != 0 {
				found.created = rec.Created
			}
			if rec.Event != nil {
				found.noteTime(rec.Event.Time)
			}
			end.note(rec)
			return true
		})
		if i == len(s.segments)-1 {
			found.size = scan.end
			end.segment = found
			end.damaged, end.err = scan.damaged, cmp.Or(err, scan.err)
		}
		if records > 0 {
			break
		}
	}
	return end
}

func (e *ending) note(rec *record) {
	e.seq = max(e.seq, rec.Seq)
	if rec.Mark != nil {
		e.mark, e.markSeq = rec.Mark, rec.Seq
	}
	if rec.Event != nil {
		e.streamID = rec.Event.StreamID
	}
}

// scanFile returns an error only if the file cannot be opened.
func scanFile(path string, s *scanner, visit func(*record) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	s.scan(file, visit)
	return nil
}
