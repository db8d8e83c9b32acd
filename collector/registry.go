package collector

import (
	"path"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// A removed cgroup stays resolvable for a kill that is still on its way.
const (
	graveTime = 15 * time.Second
	maxGraves = 1024
)

// node is one cgroup. There can be tens of thousands, so it is kept small.
type node struct {
	cgroupfs.Cgroup
	parent   *node
	children map[*node]struct{}
	// owner is the cgroup of the workload that this one belongs to, often itself.
	owner *node
	// index is its place in registry.live, -1 once removed.
	index     int
	removedAt time.Duration

	limit, high, request *uint64
	// configured is false if the last attempt to read those three failed.
	configured bool
	usageState
	pressureErr error

	// The rest is for owners only.
	identity *workload.Identity
	// labels are held in the ledger while held is true.
	labels   event.Labels
	held     bool
	pressure event.Levels
	episode  *watch
}

func (n *node) removed() bool { return n.index < 0 }

// isWorkload leaves out slices, pods and the like, whose usage is their members'.
func (n *node) isWorkload() bool { return n.identity != nil && !n.identity.Group }

// listed says whether status and metrics show it. A group is shown once it has trouble of its own.
func (n *node) listed() bool {
	return n.isWorkload() || (n.identity != nil && (n.pressure.Low > 0 || n.episode != nil))
}

// registry holds the cgroups, with the lately removed ones in its maps.
type registry struct {
	live   []*node
	byID   map[uint64]*node
	byPath map[string]*node
	// graves is oldest first. Expiry looks at its head, so no cgroup has a timer.
	graves  []*node
	adopted bool
}

func newRegistry() registry { return registry{byID: map[uint64]*node{}, byPath: map[string]*node{}} }

// find returns the cgroup at a path that is, or is above, the one with that id.
// The id decides between cgroups that had the same path; 0 takes the latest.
func (r *registry) find(cgroupPath string, id uint64) *node {
	for n := r.byID[id]; n != nil; n = n.parent {
		if n.Path == cgroupPath {
			return n
		}
	}
	return r.byPath[cgroupPath]
}

// follower keeps the tree's callbacks out of the Collector's API.
type follower struct{ *Collector }

func (c follower) Added(cgroup cgroupfs.Cgroup) {
	c.beat()
	if old := c.byID[cgroup.ID]; old != nil {
		// Cgroup v1 can rename, and the new name may be noticed first.
		c.Removed(old.Cgroup)
	}
	n := &node{Cgroup: cgroup, index: len(c.live)}
	tracked := source.Cgroup{ID: n.ID, Path: n.Path}
	if parent := c.byPath[path.Dir(n.Path)]; n.Path != "/" && parent != nil {
		if parent.children == nil {
			parent.children = map[*node]struct{}{}
		}
		n.parent, parent.children[n], tracked.ParentID = parent, struct{}{}, parent.ID
	}
	c.live, c.byID[n.ID], c.byPath[n.Path] = append(c.live, n), n, n

	identity := workload.Identify(n.Path)
	if n.owner = c.byPath[identity.Cgroup]; n.owner == nil || n.owner == n || n.owner.identity == nil {
		n.owner, n.identity, n.pressure = n, &identity, c.position.pressure[n.ID]
		c.options.Names.Track(identity)
		c.describe(n)
	}
	for _, s := range c.polled {
		s.Track(tracked, c.adopted)
	}
	c.Reconfigured(cgroup)
	c.firstSample(n)
}

func (c follower) Reconfigured(cgroup cgroupfs.Cgroup) {
	n := c.byID[cgroup.ID]
	if n == nil {
		return
	}
	limit, limitErr := n.Limit()
	high, highErr := n.High()
	request, requestErr := n.Request()
	if n.configured = limitErr == nil && highErr == nil && requestErr == nil; n.configured {
		n.limit, n.high, n.request = limit, high, request
		c.watchIfNearLimit(n)
	}
}

func (c follower) Removed(cgroup cgroupfs.Cgroup) {
	n := c.byID[cgroup.ID]
	if n == nil || n.removed() || n.Path != cgroup.Path {
		return
	}
	c.unwatch(c.watches[n])
	c.unwatch(n.episode)
	for _, s := range c.polled {
		s.Forget(n.ID)
	}
	last := c.live[len(c.live)-1]
	c.live[n.index], last.index = last, n.index
	c.live[len(c.live)-1], c.live = nil, c.live[:len(c.live)-1]
	if n.parent != nil {
		delete(n.parent.children, n)
	}
	delete(c.sampler.recent, n)
	n.index, n.removedAt, n.children = -1, c.now(), nil
	c.releaseLabels(n)
	if c.graves = append(c.graves, n); len(c.graves) > maxGraves {
		c.forgetOldest()
	}
}

func (c *Collector) forgetOldest() {
	n := c.graves[0]
	c.graves[0], c.graves = nil, c.graves[1:]
	if c.byID[n.ID] == n {
		delete(c.byID, n.ID)
	}
	if c.byPath[n.Path] == n {
		delete(c.byPath, n.Path)
	}
	if n.identity != nil {
		c.options.Names.Forget(*n.identity)
	}
}

func (c *Collector) expire() {
	for len(c.graves) > 0 && c.now()-c.graves[0].removedAt > graveTime {
		c.forgetOldest()
	}
	// Names arrive after their cgroups. A series must be held under its final labels before it can expire.
	if c.ticks%60 == 4 {
		for _, n := range c.live {
			if n.listed() {
				c.describe(n)
			}
		}
	}
	if c.ticks%5 == 0 {
		c.ledger.Expire(time.Now())
	}
}

// describe returns an owner's names, and moves its hold in the ledger if they have changed.
func (c *Collector) describe(n *node) workload.Details {
	details := c.options.Names.Describe(*n.identity)
	if labels := details.Labels(); n.listed() && !n.removed() && (!n.held || labels != n.labels) {
		c.releaseLabels(n)
		if n.labels = labels; !c.ledger.Hold(labels) {
			n.labels = event.OverflowLabels()
			c.ledger.Hold(n.labels)
		}
		n.held = true
	}
	return details
}

func (c *Collector) releaseLabels(n *node) {
	if n.held {
		c.ledger.Release(n.labels, time.Now())
		n.held = false
	}
}

// workloadsBelow yields the workloads at or below a cgroup. One of no known
// shape that has others below it only repeats their usage, and is left out.
func workloadsBelow(n *node, yield func(*node)) (found bool) {
	for child := range n.children {
		found = workloadsBelow(child, yield) || found
	}
	if id := n.identity; n.isWorkload() && (!found || id.ContainerID != "" || id.Unit != "" || id.Job != "") {
		yield(n)
		return true
	}
	return found
}

// largestBelow returns the workload with the most usage at or below a cgroup, or nil.
func largestBelow(n *node) (largest *node) {
	workloadsBelow(n, func(w *node) {
		if largest == nil || w.usage > largest.usage {
			largest = w
		}
	})
	return largest
}
