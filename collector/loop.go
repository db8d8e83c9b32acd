package collector

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/evidence"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/collector/internal/episode"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/internal/warnings"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source"
)

const (
	stopWait = time.Second
	// ticksPerSourceCheck is how often the source of kills is asked whether it is up.
	ticksPerSourceCheck = 5
	// A node with up to readBeforeReady cgroups has them all read before the collector is ready.
	// A larger one has readsPerPass read in each pass, so that no kill waits for the others.
	readBeforeReady, readsPerPass = 2000, 16
)

// Run adopts the cgroups that exist and collects until ctx ends.
func (c *Collector) Run(ctx context.Context, sources Sources) {
	defer close(c.stopped)
	c.assemble(ctx, sources)
	defer c.tree.Close()
	defer c.evidence.Close()
	awaitProfiler := c.startProfiler(ctx, sources)
	defer awaitProfiler()
	if !c.start(ctx) {
		return
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var request func()
		select {
		case <-ctx.Done():
			c.stop()
			return
		case request = <-c.requests:
		case <-c.wake:
		case <-timer.C:
		}
		// A request can overtake the wake-up for a change that came before it, so the loop catches up first.
		timer.Reset(time.Until(c.pass(time.Since(c.lastTick) >= time.Second)))
		if request != nil {
			request()
		}
	}
}

func (c *Collector) assemble(ctx context.Context, sources Sources) {
	c.sources = sources.list()
	c.cgroups = registry.New(registry.Options{
		Host: c.host, Names: c.options.Names, Listener: listener{c},
		Sweep: sources.Sweep, ReadPeaks: c.sources.role.Infers, NodeBytes: c.nodeBytes,
	})
	c.tally, c.evidence = ledger.NewTally(c.ledger, c.cgroups, c.clock), evidence.NewGatherer(c.cgroups, evidence.Options{Processes: c.host.Processes(c.options.Cmdlines != cmdline.Off), Cmdlines: c.options.Cmdlines, Container: c.host.InContainer()})
	c.episodes = episode.NewDetector(c.host, c.cgroups, c.sources.role.Pressure, c.emitEpisode)
	c.evictions = c.watchEvictions()
	c.jvms = c.watchRuntimes(sources.Exits)
	c.sigkills = &evidence.Sigkills{Gatherer: c.evidence, Pods: c.options.Pods, RanOut: c.ranOut}
	c.episodes.Processes = c.evidence.Processes
	c.leakWarner = warnings.NewWarner(warnings.Options{
		Cgroups: c.cgroups, Before: c.options.WarnBefore, Source: c.sources.role.Kills,
		Cmdlines: c.options.Cmdlines, Processes: c.evidence.Processes, AddEvidence: c.evidence.AddEvidence, Emit: func(e *event.Event) { c.emit(e) },
	})
	c.recorder = history.NewRecorder(c.cgroups, c.options.History)
	c.cgroups.OnStat(c.recorder.Observe)
	c.tree = c.host.Follow(untilStopped{c.cgroups, ctx})
}

func (c *Collector) watchEvictions() *evidence.Evictions {
	var pods evidence.Pods
	if c.options.Pods != nil {
		pods = c.options.Pods
	}
	return evidence.NewEvictions(c.evidence, pods, &c.evicted)
}

// start returns false if ctx ended first. Nothing has been read from the sources then, so nothing need be stored.
func (c *Collector) start(ctx context.Context) bool {
	c.wakeOn(c.tree.File())
	c.wakeOn(c.sources.newFiles()...)
	if total, err := c.host.Events(); err == nil {
		c.position.reconciler.Start(total.Kills)
	}
	c.tree.Start()
	c.cgroups.Adopted()
	for c.cgroups.Unread() > 0 && c.cgroups.Unread() <= readBeforeReady && ctx.Err() == nil {
		c.readNextCgroups()
	}
	if ctx.Err() != nil {
		return false
	}
	c.position.pressure = nil
	// The first checkpoint must name the ring, or a restart would skip the records
	// still in it. The source names it in its first poll.
	c.pass(true)
	c.checkpoint(false)
	close(c.started)
	return true
}

// stop lets the source finish the kills that it is still piecing together.
func (c *Collector) stop() {
	c.pass(true)
	for deadline := time.Now().Add(stopWait); c.sources.kills.Holding() && time.Now().Before(deadline); c.pass(false) {
		time.Sleep(stopWait / 50)
	}
	c.episodes.Interrupt()
	c.emitRationed(c.sigkills.Due(true)...)
	c.recorder.Flush()
	c.checkpoint(true)
}

// wakeOn wakes the loop whenever one of the files becomes readable, until it is closed.
func (c *Collector) wakeOn(files ...*os.File) {
	for _, file := range files {
		if file == nil {
			continue
		}
		go func() {
			raw, err := file.SyscallConn()
			if err == nil {
				err = raw.Read(func(uintptr) bool { c.Wake(); return false })
			}
			select {
			case <-c.stopped:
			default:
				c.options.Log.Debug().Err(err).Str("file", file.Name()).Msg("no longer waking on a file")
			}
		}()
	}
}

// Wake makes the loop look at its sources and its stream. It never blocks.
func (c *Collector) Wake() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// pass does what is due, and returns when the next one is.
func (c *Collector) pass(tick bool) (next time.Time) {
	c.beat()
	c.evidence.BeginPass()
	// Cgroups first, so that a kill finds its own in the registry.
	if c.tree.Drain() {
		next = c.epoch
	}
	if tick {
		c.ticks, c.lastTick = c.ticks+1, time.Now()
		c.tree.Poll()
	}
	for _, s := range c.sources.all {
		seen, again := s.Poll(time.Now(), tick)
		for _, observation := range seen {
			c.observe(observation)
		}
		c.flush()
		next = source.Sooner(next, again)
	}
	c.emitFindings(c.jvms.Collect())
	pause := time.Second
	switch {
	case c.cgroups.Unread() > 0:
		c.readNextCgroups()
		pause = 0
	case tick:
		c.tick()
		pause = max(pause, c.rest())
	}
	c.emitProfiles()
	c.flush()
	c.commit()
	return source.Sooner(next, c.lastTick.Add(pause))
}

func (c *Collector) readNextCgroups() {
	c.cgroups.ReadNext(readsPerPass)
	if c.cgroups.Unread() == 0 {
		c.options.Log.Info().Int("cgroups", len(c.cgroups.Live())).Msg("every cgroup has been read")
	}
	// The daemon has one processor, and the journal's writer and the servers need their turn.
	runtime.Gosched()
}

// rest is how long the next tick can wait. Waking is most of what an idle daemon costs, so while no
// part has anything to follow, the loop sleeps until the next sweep, or until the kernel wakes it.
func (c *Collector) rest() time.Duration {
	polled, _ := c.tree.Polling()
	if polled > 0 || !c.sources.idle() || !c.position.reconciler.Idle() || !c.episodes.Idle() || !c.leakWarner.Idle() || !c.tally.Idle() ||
		!c.jvms.Idle() || !c.sigkills.Idle() {
		return 0
	}
	return c.cgroups.Rest()
}

func (c *Collector) tick() {
	c.reconcile()
	c.cgroups.Tick()
	c.episodes.Tick()
	c.evidence.ReadAhead(c.sources.role.Infers)
	for _, evicted := range c.evictions.Tick() {
		c.emit(evicted.Event, evicted.Containers...)
	}
	c.leakWarner.Tick()
	c.emitFindings(c.jvms.Tick(time.Now()))
	c.emitRationed(c.sigkills.Due(false)...)
	c.profiler.armer.Tick()
	c.tally.Tick()
	c.recorder.Tick()
	c.wakeOn(c.sources.newFiles()...)
	if c.ticks%ticksPerSourceCheck == 0 {
		c.noteBlind(!signalOf(c.sources.kills.Status(), event.SignalOOMKill).Up)
	}
	if c.options.Stream.WantsCheckpoint() {
		c.checkpoint(false)
	}
}
