package probe

import (
	"maps"
	"slices"
	"testing"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/source"
)

// The ids of podKill's /pod, /pod/app and /other.
const podID, appID, otherID = 2, 3, 4

func TestARecordGetsTheNodesPaths(t *testing.T) {
	for name, c := range map[string]struct {
		root           uint64
		victim, domain string
		memory         []string
		hasTrigger     bool
	}{
		"the host":               {0, "/pod/app", "/pod", []string{"/pod", "/pod/app"}, true},
		"the node's own limit":   {podID, "/app", "/", []string{"/", "/app"}, false},
		"a limit above the node": {appID, "/", source.AboveNode, []string{"/", source.AboveNode}, false},
	} {
		record := podKill()
		if !enterNode(record, c.root) {
			t.Fatalf("%s: the record is dropped", name)
		}
		kill := killOf(record)
		if kill.Victims[0].Cgroup != c.victim || kill.Victims[1].Cgroup != c.victim || kill.Domain != c.domain ||
			!slices.Equal(slices.Sorted(maps.Keys(kill.Memory)), c.memory) || (kill.Trigger != nil) != c.hasTrigger {
			t.Errorf("%s: got %+v", name, kill)
		}
		if limit := kill.Memory[kill.Domain].LimitBytes; limit == nil || *limit != 98 {
			t.Errorf("%s: the domain has %+v", name, kill.Memory[kill.Domain])
		}
	}
}

// Programs that an earlier release pinned record the kills of the whole host.
func TestARecordOfAnotherNodeIsPassedOver(t *testing.T) {
	for root, want := range map[uint64][]int{podID: {812}, otherID: nil} {
		ring := ringOf(1)
		ring.Submit(podKill())
		r := start(source.Cursor{}, -1<<62, ring)
		r.Root = root
		if r.expect(t, want...); r.cursor.Offset != ring.End() {
			t.Errorf("the cursor stopped at %+v", r.cursor)
		}
	}
}

func TestAKillerOnTheHostKeepsOnlyItsName(t *testing.T) {
	record := podKill()
	record.Kind = bpf.Signal
	enterNode(record, podID)
	if sender := processOf(record.Actor); sender.Comm != "indexer" || sender.PID != 0 || sender.Cgroup != "" {
		t.Errorf("the sender is %+v", sender)
	}
}
