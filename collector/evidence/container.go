package evidence

import (
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// Where the node is a container, the domain "/" is one of three things: the container's own
// limit, a limit above it, or the host. The last two also hold memory that is not the node's.

// isHost says whether the domain of an event that the kernel did not decide is the host's memory, and not a limit.
func isHost(e *event.Event, domain *registry.Cgroup) bool {
	switch {
	case domain == nil:
		return true
	case domain.Path != "/":
		return false
	case e.Pressure != nil && e.Domain != nil && e.Domain.Memory == nil:
		// An episode at a limit comes with that limit.
		return true
	}
	return domain.Limit == nil && domain.High == nil
}

// placeHiddenLimit corrects a kill that the counters gave to a root with no limit. Cgroup v1
// signals an OOM to every cgroup below the one that ran out, and those above the root cannot be read.
func (b *Gatherer) placeHiddenLimit(kill *source.Kill) {
	root := b.cgroups.Find("/", 0)
	if b.Container && kill.Domain == "/" && kill.Memory["/"].LimitBytes == nil && root != nil && root.Configured && root.Limit == nil {
		kill.Domain = source.AboveNode
	}
}

// containerUsage is what the node's container held at an event.
func (b *Gatherer) containerUsage(root *registry.Cgroup, seen *source.Kill) uint64 {
	if usage := seen.Memory["/"].UsageBytes; usage != nil {
		return *usage
	}
	return root.UsageBefore(b.cgroups.At(seen.Time))
}

// placeAroundNode shares out the heap, page cache and shared memory of a domain that holds more than the node.
func placeAroundNode(account *event.Account, user uint64, live share, container uint64) {
	rest := remainder(user)
	account.WorkloadBytes = rest.take(new(live.usage - live.kernel))
	if unplaced := rest.take(new(mem.Less(container, live.usage))); *unplaced > 0 {
		account.UnplacedBytes = unplaced
	}
	account.OutsideBytes = new(uint64(rest))
}
