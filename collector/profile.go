package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/profiles"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// profiler is the parts that take profiles. Without a sampler, cause says why there are none.
type profiler struct {
	sampler *profiles.Sampler
	armer   *profiles.Armer
	detail  string
	cause   error
}

// startProfiler returns a function that waits, once ctx has ended, until the kernel's hook is no longer in use.
func (c *Collector) startProfiler(ctx context.Context, sources Sources) (wait func()) {
	var running sync.WaitGroup
	if sources.Charges == nil {
		c.profiler.cause = cmp.Or(sources.NoCharges, errors.New("they were not asked for"))
		return running.Wait
	}
	sampler := profiles.NewSampler(sources.Charges, c.options.Procfs, profiles.UnwinderOptions{Socket: sources.Unwinder, Absent: sources.NoUnwinder}, c.Wake)
	c.profiler = profiler{sampler: sampler, armer: profiles.NewArmer(c.cgroups, sampler), detail: string(sources.Charges.Way)}
	go sampler.CheckNames(ctx)
	running.Go(func() { sampler.Run(ctx) })
	return running.Wait
}

// emitProfiles takes the profiles that have got their names since the last pass.
func (c *Collector) emitProfiles() {
	if c.profiler.sampler == nil {
		return
	}
	for e := c.profiler.sampler.Finished(); e != nil; e = c.profiler.sampler.Finished() {
		c.emit(e)
	}
}

func (p *profiler) status() *event.ProfileStatus {
	if p.sampler == nil {
		return &event.ProfileStatus{Cause: source.OneLine(p.cause)}
	}
	on, cause := p.sampler.Cause()
	return &event.ProfileStatus{On: on, Detail: p.detail, Cause: source.OneLine(cause), Armed: p.armer.Armed(), Unwinder: p.sampler.Unwinder()}
}

// Profile samples the live workload at a cgroup for that long, and returns an event that is in no stream. It fails until
// the collector is ready. Its errors wrap event.ErrNoWorkload, event.ErrNoProfiles or event.ErrProfilerBusy where those apply.
func (c *Collector) Profile(ctx context.Context, cgroup string, duration time.Duration) (*event.Event, error) {
	if duration <= 0 || duration > event.MaxProfileTime {
		return nil, fmt.Errorf("a profile takes more than 0 s and at most %s, not %s", event.MaxProfileTime, duration)
	}
	var id uint64
	workload, err := ask(ctx, c, func() *event.Workload {
		found := c.cgroups.Find(cgroup, 0)
		if found == nil || found.Removed() || found.Identity == nil {
			return nil
		}
		id = found.ID
		return new(c.cgroups.Describe(found).Workload)
	})
	switch {
	case err != nil:
		return nil, err
	case c.profiler.sampler == nil:
		return nil, fmt.Errorf("%w: %s", event.ErrNoProfiles, source.OneLine(c.profiler.cause))
	case workload == nil:
		return nil, event.ErrNoWorkload
	case cgroup == "/":
		return nil, errors.New("the kernel does not charge processes in the root cgroup, so they cannot be profiled; move the process into a cgroup of its own")
	}
	e := &event.Event{
		Schema: event.Schema, Node: c.options.Node, BootID: c.options.BootID,
		Kind: event.KindProfile, Source: event.SourceEBPF, Workload: workload, Profile: &event.Profile{},
	}
	held := func() (split mem.Split) {
		if read, err := ask(ctx, c, func() *mem.Split { return new(c.profiler.armer.SplitOf(id)) }); err == nil {
			split = *read
		}
		return split
	}
	if err := c.profiler.sampler.Take(ctx, id, duration, e, held); err != nil {
		return nil, err
	}
	return e, nil
}
