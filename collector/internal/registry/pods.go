package registry

import (
	"slices"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// IsPod says whether the cgroup is a Kubernetes pod's own. A nil cgroup is not.
func (c *Cgroup) IsPod() bool { return c != nil && c.Identity != nil && c.Identity.IsPod() }

// Siblings returns the other live workloads under the cgroup's parent. A nil cgroup has none.
func (c *Cgroup) Siblings() []*Cgroup {
	if c == nil || c.Parent == nil {
		return nil
	}
	return slices.DeleteFunc(c.Parent.Nested(), func(other *Cgroup) bool { return other.Path == c.Path })
}

// StatBeforeFall is the last memory.stat that was not part of a fall in the
// cgroup's heap. For a container that has stopped, it is from while that still ran.
func (c *Cgroup) StatBeforeFall() mem.Stat {
	switch {
	case c.recent == nil:
		return mem.Stat{}
	case c.recent.beforeFall != nil:
		return *c.recent.beforeFall
	}
	return c.recent.stat
}

// noteFall keeps the present stat if the next one has a much smaller heap, until the heap grows again.
func (h *history) noteFall(next mem.Stat) {
	before, after := mem.OrZero(h.stat.AnonBytes), mem.OrZero(next.AnonBytes)
	switch {
	case after > before:
		h.beforeFall = nil
	case h.beforeFall == nil && after < before/10*9:
		h.beforeFall = new(h.stat)
	}
}
