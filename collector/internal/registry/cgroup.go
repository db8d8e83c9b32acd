package registry

import (
	"iter"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// Cgroup is what is known of one cgroup. There can be tens of thousands, so it is kept small.
type Cgroup struct {
	Path   string
	ID     uint64
	Files  host.Files
	Parent *Cgroup
	// Owner is the cgroup of the workload that this one belongs to, often itself.
	Owner *Cgroup
	// Identity is nil unless the cgroup is its own Owner.
	Identity *workload.Identity

	Limit, High, Request *uint64
	// Configured is false if the last attempt to read those three failed.
	Configured bool
	// unread says that it was there at the start, and that none of its files has been read yet.
	unread bool
	// Lowered is the last lowering of Limit, if there was one.
	Lowered *event.LimitChange
	Sampled

	// Pressure counts the windows of reclaim, for an owner. ListenerErr is why this cgroup's are not counted.
	Pressure    event.Levels
	ListenerErr error
	// Episode is the state of the episode that is open for an owner, if there is one.
	Episode event.PressureState

	children map[*Cgroup]struct{}
	// index is its place in Registry.live, and -1 once it is removed.
	index     int
	removedAt time.Duration
}

// Removed says whether the cgroup is gone.
func (c *Cgroup) Removed() bool { return c.index < 0 }

// Children yields the live cgroups directly below, in no order.
func (c *Cgroup) Children() iter.Seq[*Cgroup] {
	return func(yield func(*Cgroup) bool) {
		for child := range c.children {
			if !yield(child) {
				return
			}
		}
	}
}

// IsWorkload leaves out slices, pods and the like, whose usage is their members'.
func (c *Cgroup) IsWorkload() bool { return c.Identity != nil && !c.Identity.Group }

// Listed says whether status and metrics show it. A group is shown once it has trouble of its own.
func (c *Cgroup) Listed() bool {
	return !c.unread && (c.IsWorkload() || (c.Identity != nil && (c.Pressure.Low > 0 || c.Episode != "")))
}

// NearLimit says whether the last sample was within a tenth of memory.max or memory.high.
func (c *Cgroup) NearLimit() bool { return c.HasUsage && c.WouldBeNearLimit(c.Usage) }

// WouldBeNearLimit is NearLimit for another usage.
func (c *Cgroup) WouldBeNearLimit(usage uint64) bool {
	near := func(limit *uint64) bool { return limit != nil && usage >= *limit/10*9 }
	return near(c.Limit) || near(c.High)
}

// Lowering describes a change, at a moment, from the limit that the registry has. It is nil for
// a cgroup that holds nothing, as one does whose first limit is being set.
func (c *Cgroup) Lowering(moment time.Time) *event.LimitChange {
	var need uint64
	for _, w := range c.Workloads() {
		need += w.Own(func(c *Cgroup) uint64 { return c.Need() - c.Swap })
	}
	if need == 0 {
		return nil
	}
	return &event.LimitChange{Time: moment.UTC(), FromBytes: c.Limit, NeedBytes: &need}
}

// Settings is the cgroup's limits and request as last read. A nil cgroup has none.
func (c *Cgroup) Settings() (memory event.Memory) {
	if c == nil {
		return memory
	}
	memory.LimitBytes, memory.HighBytes = c.Limit, c.High
	if c.Request != nil {
		memory.Request = event.Request{RequestBytes: c.Request, RequestSource: event.RequestFromCgroup}
	}
	return memory
}
