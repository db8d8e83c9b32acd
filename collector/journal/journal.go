// Package journal stores events in bounded JSON Lines segments, and is the one
// stream that every consumer of events follows.
//
// Append numbers events and queues them. A writer stores them and only then
// releases them to readers, so no reader sees a seq that a restart would use
// again. When the disk fails or hangs, events are released all the same, behind
// a high-water mark and with a copy on tmpfs. A syncer flushes later.
//
// The high-water mark is the highest seq that readers may have seen. It is kept in
// journal.json, which is overwritten in place and so needs no free block on most file
// systems, and in a copy on tmpfs. A seq can be used twice only if both are lost. After
// a power loss neither can be trusted, so the next run skips ahead.
//
// docs/journal.md has the format.
package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age"
)

// The bounds that Options default to.
const (
	DefaultMaxBytes = 64 << 20
	DefaultMaxAge   = 30 * 24 * time.Hour
)

// Disk makes the journal's writes.
type Disk interface {
	WriteAt(file *os.File, data []byte, offset int64) (int, error)
	Sync(file *os.File) error
}

// Options configure a Journal. Only Dir is required.
type Options struct {
	Dir string
	// RuntimeDir, on tmpfs, keeps the high-water mark and the latest events when Dir
	// cannot. Daemons with different Dirs may share it.
	RuntimeDir string
	// BootID tells a power loss from a crash of the daemon, and a reboot from a restart.
	BootID string
	// Node is put in the gap events that the journal makes.
	Node string
	// MaxBytes and MaxAge bound the segments. Zero means the default.
	MaxBytes int64
	MaxAge   time.Duration
	// Released is called, from any goroutine, after Journal.Released has
	// advanced. It must not block.
	Released func()
	Log      zerolog.Logger
	// Disk, if set, stands in for the real one, so that tests can fill and freeze it.
	Disk Disk
	// clock is the machine's, unless a test sets it.
	clock age.Clock
}

// Stats count the journal's troubles since Open.
type Stats struct {
	// WriteFailures counts the writes and flushes that failed or hung.
	WriteFailures uint64
	// Lost counts events that were never stored or were found missing by the
	// replay (journal), and those pruned ahead of a reader (slow_reader). It
	// leaves out what appended gap events report.
	Lost map[event.GapCause]uint64
}

// Journal is an open, locked journal. It is safe for concurrent use.
type Journal struct {
	options  Options
	streamID string
	// skipped is the seq of the gap event that ended the latest skip.
	skipped uint64
	home    *home
	store   *store // the writer's alone

	wakeWriter, wakeSyncer, wakeWatchdog, wakeReporter signal
	watchdog                                           *time.Timer
	claimed                                            chan struct{} // closed once the writer has tried to claim the directory
	written, done                                      chan struct{} // closed as the writer and the syncer end

	// appending orders appends, so that encoding happens outside mu. The fields
	// below it change only under both locks.
	appending sync.Mutex
	seq       uint64
	mark      json.RawMessage
	closing   bool

	// mu is never held across I/O or a callback.
	mu         sync.Mutex
	memory     memory
	released   uint64
	advanced   chan struct{} // closed and replaced to wake the readers
	checkpoint checkpoints
	health     health
	stats      Stats
}

// health is the present state of the disk.
type health struct {
	writeErr, pruneErr, syncErr error
	// writingSince and syncingSince are zero while idle.
	writingSince, syncingSince time.Time
	stalled                    bool
}

// syncPatience is how long a flush may take before it counts as trouble.
const syncPatience = 30 * time.Second

var errStalled = errors.New("the journal's disk does not answer")

// StreamID names the sequence that seqs belong to. It is new when Dir is.
func (j *Journal) StreamID() string { return j.streamID }

// Released returns the highest seq that readers may see.
func (j *Journal) Released() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.released
}

// Stored returns the highest seq that the disk has taken. It trails Released while the disk is in trouble.
func (j *Journal) Stored() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.memory.storedSeq
}

// Err returns the present trouble with the disk, or nil. It clears by itself.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	h := &j.health
	if h.stalled || !h.syncingSince.IsZero() && time.Since(h.syncingSince) > syncPatience {
		return errStalled
	}
	return cmp.Or(h.writeErr, h.syncErr, h.pruneErr)
}

// Stats returns a copy of the counters.
func (j *Journal) Stats() Stats {
	j.mu.Lock()
	defer j.mu.Unlock()
	return Stats{WriteFailures: j.stats.WriteFailures, Lost: maps.Clone(j.stats.Lost)}
}

func (j *Journal) countFailure() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stats.WriteFailures++
}

func (j *Journal) countLost(cause event.GapCause, n uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stats.Lost[cause] += n
}

// signal wakes a goroutine. Sends never block, and those that pile up are one.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
