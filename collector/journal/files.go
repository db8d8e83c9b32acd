package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const (
	stateName      = "journal.json"
	checkpointName = "checkpoint.json"

	dirMode  = 0o700
	fileMode = 0o600
)

// disk is the calls that tests make fail or hang.
type disk struct {
	mkdir   func(path string, mode fs.FileMode) error
	writeAt func(file *os.File, data []byte, offset int64) (int, error)
	sync    func(file *os.File) error
}

func realDisk() disk {
	return disk{mkdir: os.MkdirAll, writeAt: (*os.File).WriteAt, sync: (*os.File).Sync}
}

// overwrite writes data over the start of a file. It never truncates, which
// would give up a block that a full disk might not give back.
func (d disk) overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	_, err = d.writeAt(file, data, 0)
	return errors.Join(err, file.Close())
}

// flush syncs files or directories in order, passing over any that have gone.
func (d disk) flush(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := errors.Join(d.sync(file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// isTransient says whether an error is the disk's and may go away, as opposed to a
// wrong path or permission.
func isTransient(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EIO)
}

// segmentPath names a segment by the first seq that it accounts for.
func segmentPath(dir string, first uint64) string {
	return filepath.Join(dir, segmentName(first))
}

func segmentName(first uint64) string { return fmt.Sprintf("events-%020d.jsonl", first) }

// listSegments returns each segment's first seq, rising.
func listSegments(dir string) ([]uint64, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var firsts []uint64
	for _, entry := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "events-"), ".jsonl")
		first, err := strconv.ParseUint(digits, 10, 64)
		if err == nil && first > 0 && entry.Name() == segmentName(first) && entry.Type().IsRegular() {
			firsts = append(firsts, first)
		}
	}
	return firsts, nil
}

// segmentsFrom returns the segments that may hold seq or a later one.
func segmentsFrom(firsts []uint64, seq uint64) []uint64 {
	for len(firsts) > 1 && firsts[1] <= seq {
		firsts = firsts[1:]
	}
	return firsts
}

// readHead decodes the first line of a file into v. A missing or damaged file
// is false and no error.
func readHead(path string, v any) (bool, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) || isTransient(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	// A line that cannot be read is empty, and so damaged.
	line, _, _ := readLine(bufio.NewReader(file))
	return decodeHead(path, line, v)
}
