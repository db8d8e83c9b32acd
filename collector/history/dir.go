package history

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/internal/age"
)

const (
	// DefaultMaxBytes bounds a Dir that sets no bound of its own.
	DefaultMaxBytes = 64 << 20

	fineSuffix   = ".fine"
	hourlySuffix = ".hourly"
	dirMode      = 0o700
	fileMode     = 0o600
)

// Dir is the files of the history, one for each day in UTC. One goroutine may
// append, while any number of goroutines and processes export.
type Dir struct {
	Path     string
	MaxBytes int64
	// BootID tells a reboot from a restart, for the ages of the files. Only Append needs it.
	BootID string
	// clock is the machine's, unless a test sets it.
	clock age.Clock
}

// In returns the history of a state directory. A later format gets another
// directory, so no version of oomwhy damages what another wrote.
func In(stateDir string) Dir { return Dir{Path: filepath.Join(stateDir, "history-"+format)} }

type file struct {
	day     time.Time
	fine    bool
	size    int64
	written time.Time
}

func (d Dir) pathOf(f file) string {
	suffix := hourlySuffix
	if f.fine {
		suffix = fineSuffix
	}
	return filepath.Join(d.Path, f.day.Format(time.DateOnly)+suffix)
}

// list returns the files, in order of their dates. Other files in the directory are left alone.
func (d Dir) list() (files []file, err error) {
	entries, err := os.ReadDir(d.Path)
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		date, dateErr := time.Parse(time.DateOnly, strings.TrimSuffix(entry.Name(), suffix))
		info, infoErr := entry.Info()
		if dateErr == nil && infoErr == nil && info.Mode().IsRegular() && (suffix == fineSuffix || suffix == hourlySuffix) {
			files = append(files, file{day: date, fine: suffix == fineSuffix, size: info.Size(), written: info.ModTime()})
		}
	}
	return files, err
}

// Append stores a batch, after making room for it, and says whether it began a file. If it fails, none of the batch is stored.
func (d Dir) Append(b *Batch) (began bool, err error) {
	if err := os.MkdirAll(d.Path, dirMode); err != nil {
		return false, err
	}
	today := b.now.UTC().Truncate(day)
	if err := d.makeRoom(today, int64(b.Size())); err != nil {
		return false, err
	}
	out, err := os.OpenFile(d.pathOf(file{day: today, fine: true}), os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	end, err := seekToWholeEnd(out)
	if err != nil {
		return false, err
	}
	buffered := bufio.NewWriterSize(out, 16<<10)
	_, _ = b.WriteTo(buffered) // Flush returns the first error.
	if err := buffered.Flush(); err != nil {
		return false, errors.Join(err, out.Truncate(end))
	}
	return end == 0, nil
}

// seekToWholeEnd ends a line that a crash tore, which would otherwise spoil the next one too.
func seekToWholeEnd(f *os.File) (int64, error) {
	end, err := f.Seek(0, io.SeekEnd)
	if err != nil || end == 0 {
		return end, err
	}
	last := make([]byte, 1)
	if _, err := f.ReadAt(last, end-1); err != nil || last[0] == '\n' {
		return end, err
	}
	_, err = f.WriteString("\n")
	return end + 1, err
}

// Export writes the lines of the files that may hold points since a time. A directory that does not exist is empty.
func (d Dir) Export(w io.Writer, since time.Time) error {
	files, err := d.list()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, f := range files {
		if err != nil || f.day.Add(day).Before(since) {
			continue
		}
		err = d.copyLines(w, f)
		if errors.Is(err, fs.ErrNotExist) && f.fine {
			// It has been made hourly since the listing.
			err = d.copyLines(w, file{day: f.day})
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	return err
}

func (d Dir) copyLines(w io.Writer, f file) error {
	return d.eachLineOf(f, func(line []byte) error {
		_, err := w.Write(line)
		return err
	})
}

func (d Dir) eachLineOf(f file, yield func(line []byte) error) error {
	in, err := os.Open(d.pathOf(f))
	if err != nil {
		return err
	}
	defer in.Close()
	return eachLine(in, yield)
}

// Read decodes the directory, with or without a daemon that writes to it.
func (d Dir) Read(q Query) (*Stored, error) {
	in, out := io.Pipe()
	defer in.Close()
	go func() {
		buffered := bufio.NewWriterSize(out, maxLine)
		err := d.Export(buffered, q.Since)
		out.CloseWithError(errors.Join(err, buffered.Flush()))
	}()
	return Read(in, q)
}
