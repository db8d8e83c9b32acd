package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	prometheus "github.com/prometheus/procfs"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/proc"
)

const maxSlabs, maxSegments = 3, 3

// Slabs returns the largest slab caches, or nil if slabinfo cannot be read.
func Slabs(procfs string) []event.SlabCache {
	fs, err := prometheus.NewFS(procfs)
	if err != nil {
		return nil
	}
	info, _ := fs.SlabInfo()
	var caches []event.SlabCache
	for _, slab := range info.Slabs {
		cache := event.SlabCache{Name: slab.Name, Bytes: uint64(slab.SlabNum*slab.PagesPerSlab) * uint64(os.Getpagesize())}
		caches = top(append(caches, cache), maxSlabs, func(c event.SlabCache) uint64 { return c.Bytes })
	}
	return caches
}

// Segments returns the largest System V segments. The kernel lists only those
// of the caller's IPC namespace, whichever proc is read.
func Segments(procfs string) []event.Segment {
	text, _ := os.ReadFile(filepath.Join(procfs, "sysvipc/shm"))
	var segments []event.Segment
	for line := range strings.Lines(string(text)) {
		if segment, ok := parseSegment(line); ok && segment.Bytes > 0 {
			segments = top(append(segments, segment), maxSegments, func(s event.Segment) uint64 { return s.Bytes })
		}
	}
	for i, segment := range segments {
		// A creator in another pid namespace is given as 0.
		_, err := os.Stat(proc.Path(procfs, segment.CreatorPID, ""))
		segments[i].CreatorGone = segment.CreatorPID != 0 && errors.Is(err, fs.ErrNotExist)
	}
	return segments
}

func parseSegment(line string) (segment event.Segment, ok bool) {
	const key, id, creator, attached, rss, swap = 0, 1, 4, 6, 14, 15
	var columns []int64
	for field := range strings.FieldsSeq(line) {
		n, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return segment, false
		}
		columns = append(columns, n)
	}
	if len(columns) <= swap {
		return segment, false
	}
	return event.Segment{
		ID: int(columns[id]), Key: fmt.Sprintf("0x%08x", uint32(columns[key])), Bytes: uint64(columns[rss] + columns[swap]),
		Attached: int(columns[attached]), CreatorPID: int(columns[creator]),
	}, true
}
