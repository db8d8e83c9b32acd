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
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/evidence"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/collector/internal/episode"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/internal/runtimes"
	"github.com/oomwhy/oomwhy/collector/internal/warnings"
	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// Stream numbers and stores events. None of its methods may block.
type Stream interface {
	// Append stores events together with the collector's position, and returns the last seq.
	Append(mark json.RawMessage, events ...*event.Event) uint64
	// Checkpoint stores the collector's state as of all that was appended.
	Checkpoint(mark, state json.RawMessage)
	WantsCheckpoint() bool
	// Released is the last seq that readers may see.
	Released() uint64
	// Stored is the last seq that need not be read from the kernel again. It trails Released while the disk is in trouble.
	Stored() uint64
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
	// Cmdlines says how much of a command line an event may hold.
	Cmdlines cmdline.Mode
	// Pods, if set, is where evictions are learned of.
	Pods *kube.Pods
	// WarnBefore is how long before a limit is reached a warning may come. With 0 there are none.
	WarnBefore time.Duration
	// History is given each workload's need. Its owner runs it.
	History *history.Writer
	// JournalBytes and JournalAge are the bounds of the Stream, of which the events that are no kills get a share.
	JournalBytes int64
	JournalAge   time.Duration
}

// Collector is the loop, and the parts that it owns. Restore and then Run may be
// called once. Its other methods are safe for concurrent use.
type Collector struct {
	options Options
	host    host.Host
	// nodeBytes is the node's RAM when the collector was made.
	nodeBytes uint64
	ledger    *ledger.Ledger
	position  position
	evicted   evidence.ReportedEvictions
	lives     ledger.Lives
	rations   rations

	// Run makes these.
	sources    sourceList
	tree       host.Tree
	cgroups    *registry.Registry
	tally      *ledger.Tally
	evidence   *evidence.Gatherer
	episodes   *episode.Detector
	evictions  *evidence.Evictions
	leakWarner *warnings.Warner
	recorder   *history.Recorder
	profiler   profiler
	jvms       *runtimes.Watcher
	sigkills   *evidence.Sigkills

	ticks    uint64
	lastTick time.Time
	// reconcileErr is why the kernel's count of kills cannot be read.
	reconcileErr error

	wake     chan struct{}
	requests chan func()
	liveness
}

// New makes a collector. Kills from now on are accounted for, so call it before
// attaching the sources. Options.Stream is first used by Run.
func New(options Options) (*Collector, error) {
	return newOn(host.Linux(options.Hierarchy, options.Procfs), options)
}

func newOn(h host.Host, options Options) (*Collector, error) {
	events, eventsErr := h.Events()
	memory, memoryErr := h.Memory()
	if err := errors.Join(eventsErr, memoryErr); err != nil {
		return nil, fmt.Errorf("%s is not a mount of proc: %w", options.Procfs, err)
	}
	c := &Collector{
		options: options, host: h, nodeBytes: memory.Total, ledger: ledger.New(options.Limits),
		lives: ledger.Lives{}, rations: rations{journalBytes: options.JournalBytes, journalAge: options.JournalAge},
		wake: make(chan struct{}, 1), requests: make(chan func()),
		liveness: liveness{epoch: time.Now(), started: make(chan struct{}), stopped: make(chan struct{})},
	}
	c.position.reconciler.Explained = events.Kills
	return c, nil
}
