package host

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file reads processes from /proc, off the collector's loop. It runs
// goroutines only while there is work, and all that it keeps is bounded.

const (
	keepFor     = time.Minute
	maxReadings = 256
	maxQueued   = 256
	// Scans of one cgroup that nobody waits for take one part in scanShare of the time, however many processes it has.
	scanShare = 20
	// A scan that took less than longScan may only have been held up, so the next can still be in time.
	longScan = time.Second
)

// ProcessList is the processes at or below a cgroup.
type ProcessList struct {
	// At is when the scan began, and took how long it ran.
	At   time.Time
	took time.Duration
	// Tasks are the 10 largest by RSS, swap and page tables, largest first. Their command lines are not masked.
	Tasks []mem.Task
	// Groups are the 8 largest, largest first.
	Groups []mem.Group
	// Count is how many processes there were.
	Count int
	// Emptied says that a later scan found none of them.
	Emptied bool
}

// Scanner scans in the background. Its methods may be called from any goroutine.
type Scanner struct {
	dir      string
	cgroups  *cgroups
	cmdlines bool
	locked   lockedReads
	ctx      context.Context
	cancel   context.CancelFunc

	mu      sync.Mutex
	queue   []request
	working bool
	// scanning is the cgroup whose scan is under way, or "".
	scanning string
	readings map[string]*ProcessList
	known    map[int]*knownProcess
	tmpfs    map[string]foundTmpfs
}

type request struct {
	cgroup string
	done   chan struct{}
}

// NewScanner returns a Scanner of the proc that is mounted at procfs. It reads nothing yet, and without cmdlines it never reads a command line.
func NewScanner(procfs string, hierarchy *cgroupfs.Hierarchy, cmdlines bool) *Scanner {
	s := &Scanner{
		dir: procfs, cgroups: newCgroups(procfs, hierarchy), cmdlines: cmdlines,
		readings: map[string]*ProcessList{}, known: map[int]*knownProcess{}, tmpfs: map[string]foundTmpfs{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Want starts a scan of a cgroup, or of the node for "/". It never blocks.
func (s *Scanner) Want(cgroupPath string) {
	if tooSoon, _ := s.pace(cgroupPath); !tooSoon {
		s.enqueue(cgroupPath)
	}
}

// pace says whether another scan of a cgroup would take more than its share of the time, and how long the last one took.
func (s *Scanner) pace(cgroupPath string) (tooSoon bool, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := mem.OrZero(s.readings[cgroupPath])
	return s.scanning == cgroupPath || time.Since(last.At) < last.took*scanShare, last.took
}

// Last returns a copy of the latest reading of the past minute, or nil.
func (s *Scanner) Last(cgroupPath string) *ProcessList {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := s.readings[cgroupPath]
	if kept == nil || time.Since(kept.At) > keepFor {
		return nil
	}
	reading := &ProcessList{At: kept.At, Tasks: slices.Clone(kept.Tasks), Groups: slices.Clone(kept.Groups), Count: kept.Count, Emptied: kept.Emptied}
	// Command lines come in one by one, so that a blocked one holds up nothing else.
	for i := range reading.Tasks {
		task := &reading.Tasks[i]
		if p := s.known[task.PID]; p != nil && p.Comm == task.Comm {
			task.Cmdline = p.Cmdline
		}
	}
	return reading
}

// Await returns a fresh reading, or Last if that takes longer than limit.
func (s *Scanner) Await(cgroupPath string, limit time.Duration) *ProcessList {
	if tooSoon, took := s.pace(cgroupPath); tooSoon && took > max(limit, longScan) {
		// The scan would end too late to serve.
		return s.Last(cgroupPath)
	}
	if done := s.enqueue(cgroupPath); done != nil {
		wait(s.ctx, limit, done)
	}
	return s.Last(cgroupPath)
}

// Close stops the scans. It does not wait, because a read may never return.
func (s *Scanner) Close() { s.cancel() }

// enqueue returns a channel that closes after the scan, or nil if there will be none.
func (s *Scanner) enqueue(cgroupPath string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, queued := range s.queue {
		if queued.cgroup == cgroupPath {
			return queued.done
		}
	}
	if len(s.queue) == maxQueued || s.ctx.Err() != nil {
		return nil
	}
	done := make(chan struct{})
	s.queue = append(s.queue, request{cgroupPath, done})
	if !s.working {
		s.working = true
		go s.work()
	}
	return done
}

func (s *Scanner) work() {
	for next, ok := s.dequeue(); ok; next, ok = s.dequeue() {
		reading, largest := s.scan(next.cgroup)
		if reading != nil {
			reading.took = time.Since(reading.At)
			s.keep(next.cgroup, reading)
		}
		s.learn(largest, cmdlinePause)
		close(next.done)
	}
}

func (s *Scanner) dequeue() (request, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 || s.ctx.Err() != nil {
		s.queue, s.working, s.scanning = nil, false, ""
		return request{}, false
	}
	next := s.queue[0]
	s.queue, s.scanning = s.queue[1:], next.cgroup
	return next, true
}

func (s *Scanner) keep(cgroupPath string, reading *ProcessList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A cgroup that a kill has emptied is better described by the reading from before.
	if old := s.readings[cgroupPath]; reading.Count == 0 && old != nil && time.Since(old.At) <= keepFor {
		old.Emptied = true
		return
	}
	s.readings[cgroupPath] = reading
	prune(s.readings, maxReadings, func(r *ProcessList) time.Time { return r.At })
}

// prune drops what has expired, and then the oldest entry if there are more than limit.
func prune[K comparable, V any](entries map[K]V, limit int, at func(V) time.Time) {
	maps.DeleteFunc(entries, func(_ K, v V) bool { return time.Since(at(v)) > keepFor })
	if len(entries) > limit {
		delete(entries, slices.MinFunc(slices.Collect(maps.Keys(entries)), func(a, b K) int {
			return at(entries[a]).Compare(at(entries[b]))
		}))
	}
}

// wait says whether all the channels closed within limit.
func wait(ctx context.Context, limit time.Duration, channels ...<-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, done := range channels {
		select {
		case <-done:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
