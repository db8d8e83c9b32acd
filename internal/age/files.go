package age

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"
)

const recordName = "ages.json"

// File is a file as of one write. Its JSON is stored state.
type File struct {
	Name string `json:"name"`
	// Written is the modification time, in nanoseconds since 1970. A file with another one has been written again.
	Written int64 `json:"written_ns"`
}

// record is the ages of a directory's files at one reading.
type record struct {
	Reading
	Files []agedFile `json:"files"`
}

type agedFile struct {
	File
	Age time.Duration `json:"age_ns"`
}

// OfFiles returns the time since the last write of each file of a directory, and records that
// in the directory for the next call. With no record, as after an upgrade, all files count as new.
func OfFiles(dir string, files []File, now Reading, maxAge time.Duration) map[File]time.Duration {
	path := filepath.Join(dir, recordName)
	var last record
	if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, &last) != nil || last.Time.IsZero() {
		last = record{Reading: now}
	}
	known := make(map[File]time.Duration, len(last.Files))
	for _, f := range last.Files {
		known[f.File] = f.Age
	}
	passed := now.Since(last.Reading, maxAge)
	next, ages := record{Reading: now}, make(map[File]time.Duration, len(files))
	for _, f := range files {
		if before, ok := known[f]; ok {
			ages[f] = before + passed
		} else {
			// It was written since the last call, so the wall clock is believed within that time only.
			ages[f] = min(max(now.Time.Sub(time.Unix(0, f.Written)), 0), passed)
		}
		next.Files = append(next.Files, agedFile{f, ages[f]})
	}
	next.store(path)
	return ages
}

// store leaves the old record if it fails, as on a full disk. The next call then counts from that one.
func (r *record) store(path string) {
	draft := path + ".new"
	text, err := json.Marshal(r)
	if err != nil || os.WriteFile(draft, append(text, '\n'), 0o600) != nil || os.Rename(draft, path) != nil {
		os.Remove(draft)
	}
}
