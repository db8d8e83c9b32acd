// Package collector follows a node's cgroups and turns what its sources observe
// into events.
//
// One goroutine, Run's, owns all state. It reads cgroup and proc files, and
// never waits for a disk or a client, and only briefly for a runtime's state: all
// three stall when memory is short.
package collector

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// stallLimit is how long the loop may be silent and still count as healthy.
const stallLimit = 30 * time.Second

// Stream numbers and stores events. None of its methods may block.
type Stream interface {
	// Append stores events together with the collector's position, and returns the last seq.
	Append(mark json.RawMessage, events ...*event.Event) uint64
	// Checkpoint stores the collector's state as of all that was appended.
	Checkpoint(mark, state json.RawMessage)
	WantsCheckpoint() bool
	// Released is the last seq that need not be read from the kernel again.
	Released() uint64
}

// Options configure a Collector.
type Options struct {
	Hierarchy    *cgroupfs.Hierarchy
	Procfs       string
	Node, BootID string
	Names        *workload.Directory
	Limits       ledger.Limits
	Stream       Stream
	Log          zerolog.Logger
}

// Sources are what Run watches. The caller closes them afterwards.
type Sources struct {
	Kills source.KillSource
	// Pressure is nil to watch no pressure, and may be the same source as Kills.
	Pressure source.Source
	// Sweep, if set, yields every cgroup's usage more cheaply than its file does.
	Sweep func(yield func(id, usage uint64)) error
	// Inferring says that kills may come without the usage at the kill.
	Inferring bool
}

func (s Sources) all() []source.Source {
	if s.Pressure == nil || s.Pressure == source.Source(s.Kills) {
		return []source.Source{s.Kills}
	}
	return []source.Source{s.Kills, s.Pressure}
}

// Collector is the registry and its loop. Restore and then Run may be called
// once. Its other methods are safe for concurrent use.
type Collector struct {
	options Options
	sources Sources
	polled  []source.Source
	ledger  *ledger.Ledger
	tree    *cgroupfs.Tree
	registry
	sampler      sampler
	reconciler   reconciler
	reconcileErr error
	position     position
	// placedKills is the part of the kernel's total whose cgroups are known.
	placedKills uint64
	watches     map[*node]*watch
	// closeLooks counts the watches that have a tracker, and deferredLooks the times one had to wait for it.
	closeLooks    int
	deferredLooks uint64

	// batch is the events of this pass of the loop.
	batch []*event.Event
	// Times in the registry are durations since epoch, which no clock step moves.
	epoch     time.Time
	ticks     uint64
	lastTick  time.Time
	nodeBytes uint64

	killSource, pressureSource event.Source
	pressureCounts             event.PressureSource

	wake     chan struct{}
	requests chan func()
	started  chan struct{}
	stopped  chan struct{}
	lastBeat atomic.Int64
}

// New makes a collector. Kills from now on are accounted for, so call it before
// attaching the sources.
func New(options Options) (*Collector, error) {
	events, eventsErr := cgroupfs.ReadHostEvents(options.Procfs)
	memory, memoryErr := cgroupfs.ReadHostMemory(options.Procfs)
	if err := errors.Join(eventsErr, memoryErr); err != nil {
		return nil, fmt.Errorf("%w; --path.procfs must name a mount of proc", err)
	}
	return &Collector{
		options: options, ledger: ledger.New(options.Limits), registry: newRegistry(), watches: map[*node]*watch{},
		sampler: sampler{recent: map[*node]struct{}{}}, reconciler: reconciler{accounted: events.Kills},
		epoch: time.Now(), nodeBytes: memory.Total,
		wake: make(chan struct{}, 1), requests: make(chan func()), started: make(chan struct{}), stopped: make(chan struct{}),
	}, nil
}

func (c *Collector) now() time.Duration { return time.Since(c.epoch) }

func (c *Collector) beat() { c.lastBeat.Store(int64(c.now())) }

// LastBeat is when the loop last showed that it runs. It does so every second.
func (c *Collector) LastBeat() time.Time { return c.epoch.Add(time.Duration(c.lastBeat.Load())) }

// Healthy fails if the loop has stalled.
func (c *Collector) Healthy() error {
	if silent := time.Since(c.LastBeat()); silent > stallLimit {
		return fmt.Errorf("the collector has not run for %s", silent.Round(time.Second))
	}
	return nil
}

// Started is closed once the existing cgroups are adopted.
func (c *Collector) Started() <-chan struct{} { return c.started }

// Ready fails until the collector has started, and after it has stopped.
func (c *Collector) Ready() error {
	select {
	case <-c.stopped:
		return errors.New("the collector has stopped")
	default:
	}
	select {
	case <-c.started:
		return nil
	default:
		return errors.New("the collector is starting")
	}
}
