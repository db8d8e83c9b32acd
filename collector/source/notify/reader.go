package notify

import (
	"iter"
	"path"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// kernelReader reads the running kernel for the matcher.
type kernelReader struct {
	procfs    string
	listeners *listeners
	// log is nil if it cannot be read.
	log        *kernelLog
	tracepoint bool
}

func (r *kernelReader) Host() (cgroupfs.HostEvents, error) {
	return r.listeners.hierarchy.NodeEvents(r.procfs)
}

func (r *kernelReader) Log() iter.Seq[LogLine] {
	if r.log == nil {
		return func(func(LogLine) bool) {}
	}
	return r.log.lines
}

func (r *kernelReader) ChargedTo(cgroupPath string) uint64 {
	found, err := r.listeners.hierarchy.Lookup(cgroupPath)
	switch {
	case err != nil:
		return 0
	case r.listeners.cgroups[found.ID] != nil:
		return found.ID
	case found.Path == "/":
		return 0
	}
	if has, err := found.HasMemoryController(); err == nil && !has {
		return r.ChargedTo(path.Dir(found.Path))
	}
	return 0
}

func (r *kernelReader) Scan(read func(id uint64) bool) time.Duration {
	started := time.Now()
	for id, c := range r.listeners.cgroups {
		if c.events == nil && !read(id) {
			break
		}
	}
	return time.Since(started)
}

func (r *kernelReader) AnnouncesKills() bool {
	return r.log != nil || r.tracepoint || (r.listeners.hierarchy.Unified() && len(r.listeners.polled) == 0)
}
