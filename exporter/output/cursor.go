package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	cursorFormat = 1
	// cursorSize is one sector, so that overwriting the file neither tears it nor
	// needs a new block, which a full disk could not give.
	cursorSize = 512
)

var errNewerFormat = errors.New("a newer oomwhy wrote it: run that one, or remove the file")

// cursor is the content of a cursor file. docs/journal.md describes it.
type cursor struct {
	Format   int    `json:"format"`
	StreamID string `json:"stream_id"`
	Seq      uint64 `json:"seq"`
}

// cursorStore is the disk, which tests make fail or hang.
type cursorStore interface {
	load() (cursor, error)
	store(cursor) error
}

// cursorFile is opened by its path for each write, so that it follows a state
// directory that was renamed or removed and then made again.
type cursorFile struct{ path string }

func newCursorFile(dir, name string) cursorFile {
	return cursorFile{filepath.Join(dir, "cursor-"+name+".json")}
}

func (f cursorFile) load() (cursor, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return cursor{}, err
	}
	defer file.Close()
	var c cursor
	// A later format may give a field another type, which still leaves Format read.
	err = json.NewDecoder(io.LimitReader(file, 64<<10)).Decode(&c)
	switch {
	case c.Format > cursorFormat:
		return cursor{}, fmt.Errorf("%s has format %d, so %w", f.path, c.Format, errNewerFormat)
	case err != nil:
		return cursor{}, fmt.Errorf("%s is damaged: %w", f.path, err)
	case c.Format != cursorFormat:
		return cursor{}, fmt.Errorf("%s is damaged: it has no format", f.path)
	}
	return c, nil
}

func (f cursorFile) store(c cursor) error {
	c.Format = cursorFormat
	line, err := json.Marshal(c)
	if err != nil {
		return err
	}
	line = append(line, bytes.Repeat([]byte(" "), max(cursorSize-1-len(line), 0))...)
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o600)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	// After a power loss an old cursor only repeats events, but a missing one would skip them.
	if err == nil && isNew {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
