package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// maxSpool bounds the spool. Past it, the spool starts again from the backlog, which has shed its oldest events.
const maxSpool = 2 * maxBacklog

// spool is a file on tmpfs with the events that were released while the disk did
// not take them. The next run stores them under the numbers that readers have
// already seen. It has a segment's lines, without the header, and exists only
// while there is such trouble.
type spool struct {
	// path is empty if there is no runtime directory.
	path string

	mu   sync.Mutex
	size int64
	// last is the seq that the file ends with.
	last uint64
}

// spooled is the lines of one batch.
type spooled struct {
	last  uint64
	lines []byte
}

// keep adds the batches that the spool does not have yet.
func (s *spool) keep(backlog []spooled) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	added := slices.IndexFunc(backlog, func(b spooled) bool { return b.last > s.last })
	if s.path == "" || added < 0 {
		return nil
	}
	if _, err := os.Stat(s.path); err != nil || s.size > maxSpool {
		return s.rewrite(backlog)
	}
	return s.write(s.path, s.size, backlog[added:])
}

// replace makes the batches all that the spool holds.
func (s *spool) replace(backlog []spooled) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.path == "":
		return nil
	case len(backlog) == 0:
		return s.remove()
	}
	return s.rewrite(backlog)
}

// dropUpTo removes the spool once the disk has all that is in it.
func (s *spool) dropUpTo(stored uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size > 0 && s.last <= stored {
		// One that stays holds only stored events, which the next start passes over.
		_ = s.remove()
	}
}

func (s *spool) remove() error {
	s.size = 0
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// rewrite goes through a draft, so that a crash leaves the old spool whole.
func (s *spool) rewrite(backlog []spooled) error {
	draft := s.path + ".new"
	os.Remove(draft)
	defer os.Remove(draft)
	if err := os.MkdirAll(filepath.Dir(s.path), 0o755); err != nil {
		return err
	}
	if err := s.write(draft, 0, backlog); err != nil {
		return err
	}
	return os.Rename(draft, s.path)
}

func (s *spool) write(path string, offset int64, batches []spooled) error {
	var data []byte
	for _, b := range batches {
		data = append(data, b.lines...)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	s.size, s.last = offset+int64(len(data)), batches[len(batches)-1].last
	return nil
}

// read returns the whole batches of a stream that come after a seq, without their lines.
func (s *spool) read(streamID string, after uint64) (batches []*batch) {
	var open *batch
	// A spool that cannot be read leaves a gap, as its absence does.
	_ = scanFile(s.path, &scanner{from: after + 1}, func(rec *record) bool {
		if rec.Event == nil || rec.Event.StreamID != streamID || rec.Seq <= after {
			return true
		}
		if open == nil || rec.Seq != open.last+1 {
			open = &batch{from: max(rec.first(), after+1)}
			batches = append(batches, open)
		}
		open.events, open.last, open.mark, after = append(open.events, rec.Event), rec.Seq, rec.Mark, rec.Seq
		if !rec.More {
			open = nil
		}
		return true
	})
	return batches
}
