package classify

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

func TestANodeThatIsAContainer(t *testing.T) {
	modest, greedy := using(mib(8), nil, mib(16)), using(mib(40), nil, mib(16))
	for _, c := range []struct {
		facts  Facts
		reason event.Reason
		begins string
	}{
		{under("/", mib(64), modest), event.ReasonNodeExhausted, "The node's container reached its memory limit of 64 MiB"},
		{under("/", mib(64), greedy), event.ReasonRequestExceeded, "The node's container reached its memory limit of 64 MiB"},
		{under(source.AboveNode, nil, modest), event.ReasonNodeExhausted, "A cgroup above the node's container reached its memory limit"},
		{killed(mem.CauseHost, modest), event.ReasonNodeExhausted, "The host that the node runs on ran out of memory"},
	} {
		c.facts.InContainer = true
		got := Classify(c.facts)
		if got.Reason != c.reason || got.Scope != event.ScopeNode || !strings.HasPrefix(got.Message, c.begins) {
			t.Errorf("got %+v, want %s and %q", got, c.reason, c.begins)
		}
	}
}
