package journal

import (
	"encoding/json"
	"os"
	"time"

	"github.com/oomwhy/oomwhy/internal/age"
)

const (
	// A segment ends at about this size. A batch is never split, so it can be larger.
	maxSegmentBytes = 1 << 20
	// A small journal still has this many segments, so that it is pruned in small steps.
	minSegments = 8
	// A segment spans at most this part of MaxAge, because it expires as a whole.
	segmentsPerAge = 30
)

// store appends to the segments. One goroutine uses it.
type store struct {
	home         *home
	streamID     string
	maxBytes     int64
	maxAge       time.Duration
	segmentBytes int64
	clock        age.Clock

	segment segment
	// file is nil before the first write and after a failed one.
	file *os.File
	// last and mark are those of the last batch stored.
	last uint64
	mark json.RawMessage
	// pruneDue is set at the start, at each rotation and by the age check.
	pruneDue bool
}

func newStore(options Options, h *home, before past) *store {
	s := &store{
		home: h, streamID: before.streamID, maxBytes: options.MaxBytes, maxAge: options.MaxAge, clock: options.clock,
		segmentBytes: min(maxSegmentBytes, max(options.MaxBytes/minSegments, 1)),
		segment:      before.end.segment, last: before.end.seq, mark: before.end.mark, pruneDue: true,
	}
	if before.end.err != nil {
		// Leave a segment that could not be read as it is.
		s.last = max(s.last, s.segment.first)
		s.rotate()
	}
	return s
}

// stale says whether the segment has events and is too old to take more. So is one from before
// the clock was set back, since a search takes a segment's date for that of its latest event.
func (s *store) stale() bool {
	now := s.clock().Time
	return s.segment.size > 0 && s.last >= s.segment.first &&
		(now.Sub(s.segment.created).Abs() > s.maxAge/segmentsPerAge || s.segment.latest.Sub(now) > clockSlack)
}

// room rotates if that is due, and returns how much the next write should hold.
func (s *store) room() int {
	if s.segment.size >= s.segmentBytes || s.stale() {
		s.rotate()
	}
	return int(s.segmentBytes - s.segment.size)
}

// rotate makes the next write start a segment. One that holds only marks has
// the same name as the new one, and is replaced.
func (s *store) rotate() {
	s.close()
	s.segment, s.pruneDue = segment{first: s.last + 1}, true
}

func (s *store) close() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}

// write stores batches with one write(2). Given none, it still makes sure that
// the segment exists.
func (s *store) write(batches []*batch) error {
	if s.file != nil && !s.holds(s.file) {
		s.rotate()
	}
	if s.file == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	data, err := s.join(batches)
	if err != nil {
		return err
	}
	if _, err := s.home.disk.writeAt(s.file, data, s.segment.size); err != nil {
		s.close()
		return err
	}
	s.segment.size += int64(len(data))
	s.segment.noteTime(s.clock().Time)
	if len(batches) > 0 {
		s.last, s.mark = batches[len(batches)-1].last, batches[len(batches)-1].mark
	}
	return nil
}

// holds is false for a file that someone has removed, moved or cut short, as
// people do to free a full disk.
func (s *store) holds(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Size() >= s.segment.size && stillAt(file, s.path())
}

// open opens the segment and cuts off what a crash or a failed write left.
func (s *store) open() error {
	if err := s.home.claim(s.streamID); err != nil {
		return err
	}
	if info, err := os.Stat(s.path()); os.IsNotExist(err) || err == nil && info.Size() < s.segment.size {
		s.rotate()
	}
	file, err := os.OpenFile(s.path(), os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	if err := file.Truncate(s.segment.size); err != nil {
		file.Close()
		return err
	}
	s.file = file
	return nil
}

func (s *store) path() string { return segmentPath(s.home.dir, s.segment.first) }

// join returns the batches' lines, after a header if the segment is new. The
// header repeats the last seq and mark, so that older segments can all go.
func (s *store) join(batches []*batch) (data []byte, err error) {
	if s.segment.size == 0 {
		s.segment.created = s.clock().Time
		data, err = seal(nil, record{Seq: s.last, Format: format, StreamID: s.streamID, Created: s.segment.created, Mark: s.mark})
	} else if len(batches) == 1 {
		return batches[0].lines, nil
	}
	for _, b := range batches {
		data = append(data, b.lines...)
	}
	return data, err
}
