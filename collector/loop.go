package collector

import (
	"context"
	"os"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

const stopWait = time.Second

// Run adopts the cgroups that exist and collects until ctx ends.
func (c *Collector) Run(ctx context.Context, sources Sources) {
	defer close(c.stopped)
	c.start(sources)
	defer c.tree.Close()

	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			c.stop()
			return
		case request := <-c.requests:
			request()
		case <-c.wake:
		case <-timer.C:
		}
		timer.Reset(time.Until(c.pass(time.Since(c.lastTick) >= time.Second)))
	}
}

func (c *Collector) start(sources Sources) {
	c.sources, c.polled = sources, sources.all()
	c.tree = cgroupfs.NewTree(c.options.Hierarchy, follower{c})
	c.wakeOn(c.tree.File())
	for _, s := range c.polled {
		for _, file := range s.Files() {
			c.wakeOn(file)
		}
	}
	c.learnSources()
	if host, err := cgroupfs.ReadHostEvents(c.options.Procfs); err == nil {
		c.reconciler.start(host.Kills)
	}
	c.tree.Start()
	c.adopted, c.position.pressure = true, nil
	// The source names its ring in the first pass. A mark without that would disown what the ring holds.
	c.pass(true)
	c.checkpoint(false)
	close(c.started)
}

// stop lets the source finish the kills that it is still piecing together.
func (c *Collector) stop() {
	c.pass(true)
	for deadline := time.Now().Add(stopWait); c.sources.Kills.Holding() && time.Now().Before(deadline); c.pass(false) {
		time.Sleep(stopWait / 50)
	}
	c.interruptEpisodes()
	c.checkpoint(true)
}

// wakeOn wakes the loop whenever a file becomes readable, until it is closed.
func (c *Collector) wakeOn(file *os.File) {
	if file == nil {
		return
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
	// Cgroups first, so that a kill finds its own in the registry.
	if c.tree.Drain() {
		next = c.epoch
	}
	if tick {
		c.ticks, c.lastTick = c.ticks+1, time.Now()
		c.tree.Poll()
	}
	for _, s := range c.polled {
		seen, again := s.Poll(time.Now(), tick)
		for _, observation := range seen {
			c.observe(observation)
		}
		c.flush()
		next = source.Sooner(next, again)
	}
	if tick {
		c.tick()
	}
	c.flush()
	c.commit()
	return source.Sooner(next, c.lastTick.Add(time.Second))
}

func (c *Collector) observe(observation source.Observation) {
	switch o := observation.(type) {
	case *source.Kill:
		c.reconciler.accounted += o.Visits
		c.reconciler.catchingUp = !stillCurrent(o.Time)
		c.emit(c.killEvent(o))
	case *source.Signalled:
		for _, e := range c.signalEvents(o) {
			c.emit(e)
		}
	case *source.Loss:
		c.reconciler.accounted += o.Visits
		c.position.moved = true
		c.emitGap(event.GapRingFull, o.Records)
	case *source.Pressure:
		c.countPressure(o)
	case *source.Progress:
		c.position.cursor, c.position.moved = o.Cursor, true
	}
}

func (c *Collector) tick() {
	c.reconcile()
	c.sample()
	c.followEpisodes()
	c.expire()
	if c.options.Stream.WantsCheckpoint() {
		c.checkpoint(false)
	}
}

func (c *Collector) emit(e *event.Event) {
	e.Time, e.Node, e.BootID = e.Time.UTC(), c.options.Node, c.options.BootID
	c.batch = append(c.batch, e)
}

func (c *Collector) emitGap(cause event.GapCause, lost uint64) {
	if lost > 0 {
		c.emit(&event.Event{Time: time.Now(), Kind: event.KindGap, Source: c.killSource, Gap: &event.Gap{Cause: cause, Lost: lost}})
	}
}
