package evidence

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

func TestANodeThatIsAContainer(t *testing.T) {
	onNode(t, "the host ran out", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		b.Container = true
		kill := nodeKill(n)
		kill.Memory["/"], kill.Tasks = event.Memory{UsageBytes: size(120)}, nil
		e, _ := b.OOMKill(kill)
		expectAccount(t, e, 0, map[string]uint64{
			"workloads": 100, "unplaced": 20, "outside": 800, "slab": 30, "page tables": 6, "kernel": 4, "free": 10, "other": 54,
		})
	})
	onNode(t, "a limit above it ran out", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		b.Container = true
		kill := nodeKill(n)
		kill.Cause, kill.Domain, kill.Node, kill.Tasks = mem.CauseLimit, source.AboveNode, nil, nil
		kill.Memory["/"] = event.Memory{UsageBytes: size(100)}
		kill.Memory[source.AboveNode] = event.Memory{UsageBytes: size(512), LimitBytes: size(512)}
		withSplit(kill, source.AboveNode, 512, 0)
		e, _ := b.OOMKill(kill)
		expectAccount(t, e, 0, map[string]uint64{"workloads": 100, "outside": 412})
		if e.Domain.Cgroup != "/" || e.Diagnosis.Culprit != nil || !strings.Contains(e.Limitation.Message, "above the node's container") {
			t.Errorf("got %+v, %+v and %+v", e.Domain, e.Limitation, e.Diagnosis)
		}
	})
}
