package journal

import (
	"bytes"
	"encoding/json"
	"sync"
)

// state is what must be known of a stream when its segments cannot say.
type state struct {
	Format   int    `json:"format"`
	StreamID string `json:"stream_id"`
	BootID   string `json:"boot_id"`
	// PID is the daemon that took the lock last.
	PID int `json:"pid"`
	// Clean says that the daemon closed the journal, so High is exact.
	Clean bool `json:"clean"`
	// High is the high-water mark: no seq up to it may be used again.
	High uint64 `json:"high"`
	// Mark is the one that came with High. With it, a kill whose event is lost is
	// counted in the journal's gap, and is not also read from the kernel again.
	Mark json.RawMessage `json:"mark,omitempty"`
	// Skipped is the seq at which the latest skip ended.
	Skipped uint64 `json:"skipped,omitempty"`
}

// stateSize is one sector: a write of it neither tears nor needs a new block.
const stateSize = 512

// stateFile is a state that is overwritten in place.
type stateFile struct {
	disk disk

	mu    sync.Mutex
	path  string // empty until the file may be written
	state state
}

// attach makes path the file that holds the state, and writes it.
func (f *stateFile) attach(path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.path = path
	return f.write()
}

// detach keeps the state in memory only.
func (f *stateFile) detach() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.path = ""
}

// place is a seq, and the mark that was appended with it or after it.
type place struct {
	seq  uint64
	mark json.RawMessage
}

func (s *state) raise(to place) {
	if to.seq > s.High {
		s.High, s.Mark = to.seq, to.mark
	}
}

// raise lifts the high-water mark.
func (f *stateFile) raise(to place) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state.raise(to)
	return f.write()
}

// finish records the last seq that was used.
func (f *stateFile) finish(last place) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state.raise(last)
	f.state.Clean = true
	return f.write()
}

func (f *stateFile) write() error {
	if f.path == "" {
		return nil
	}
	line, err := seal(nil, f.state)
	if len(line) > stateSize {
		f.state.Mark = nil
		line, err = seal(nil, f.state)
	}
	if err != nil {
		return err
	}
	padding := bytes.Repeat([]byte(" "), max(stateSize-len(line), 0))
	return f.disk.overwrite(f.path, append(line, padding...))
}
