package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// checkpoint is the caller's state as of the events up to Seq.
type checkpoint struct {
	Format   int             `json:"format"`
	StreamID string          `json:"stream_id"`
	Seq      uint64          `json:"seq"`
	Mark     json.RawMessage `json:"mark,omitempty"`
	State    json.RawMessage `json:"state,omitempty"`

	// number is the batch that must be stored first.
	number uint64
}

type checkpoints struct {
	// pending is the latest one, until it is stored.
	pending    *checkpoint
	bytesSince int64
	overdue    bool
}

// Checkpoint queues the caller's state as of every event appended so far, with
// a mark as for Append. It never waits for the disk, and it keeps state, which
// nobody may change afterwards.
func (j *Journal) Checkpoint(mark, state json.RawMessage) {
	j.appending.Lock()
	defer j.appending.Unlock()
	if j.closing {
		return
	}
	b := j.newBatch(mark, nil)
	j.enqueue(b)
	j.mu.Lock()
	j.checkpoint = checkpoints{pending: &checkpoint{
		Format: format, StreamID: j.streamID, Seq: b.last, Mark: b.mark, State: state, number: b.number,
	}}
	j.mu.Unlock()
	j.wakeSyncer.send()
}

// WantsCheckpoint says whether a Checkpoint is due: a segment's worth has been
// appended since the last, or anything at all before the hourly age check. Ask
// when idle too, or events may be pruned that no checkpoint covers.
func (j *Journal) WantsCheckpoint() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.checkpoint.overdue || j.checkpoint.bytesSince >= j.store.segmentBytes
}

func (j *Journal) ageCheckpoint() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.checkpoint.overdue = j.checkpoint.bytesSince > 0
}

// storeCheckpoint replaces the stored checkpoint, or leaves the old one whole.
func (j *Journal) storeCheckpoint(c *checkpoint) error {
	if line, err := seal(nil, c); err != nil {
		// The state is not JSON, and no retry would change that.
		j.countFailure()
	} else if err := j.home.replace(checkpointName, line); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.checkpoint.pending == c {
		j.checkpoint.pending = nil
	}
	return nil
}

// readCheckpoint returns the zero checkpoint if it is missing or damaged.
func readCheckpoint(dir string) (c checkpoint, damaged bool, err error) {
	path := filepath.Join(dir, checkpointName)
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return c, false, nil
	case isTransient(err):
		return c, true, nil
	case err != nil:
		return c, false, err
	}
	ok, err := decodeHead(path, bytes.TrimSuffix(data, []byte("\n")), &c)
	if !ok {
		return checkpoint{}, true, err
	}
	return c, false, nil
}
