package ledger

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/age"
)

func TestAPodsPressure(t *testing.T) {
	const pod = "/kubepods/burstable/pod1"
	app, other, pause := strings.Repeat("a", 64), strings.Repeat("b", 64), strings.Repeat("c", 64)
	for name, test := range map[string]struct {
		arrange func(*hosttest.Node)
		want    string
	}{
		"a container that filled its limit since its last sample": {func(*hosttest.Node) {}, app},
		"a container that has been killed and removed":            {func(n *hosttest.Node) { n.Make(pod + "/" + app).Remove() }, app},
		"two containers under one limit":                          {func(n *hosttest.Node) { n.Make(pod + "/" + other).WithLimit(32) }, pod},
		"a limit that is only part of the pod's":                  {func(n *hosttest.Node) { n.Make(pod).WithLimit(64) }, pod},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, counters := hosttest.NewNode(t, registry.Options{}), New(Limits{MaxLive: 9, MaxDead: 9, Retention: time.Hour})
				tally := NewTally(counters, n.Cgroups, age.System("boot"))
				n.OnRemoving = tally.Remove
				n.Make(pod).WithLimit(32)
				n.Make(pod + "/" + pause).Holding(1)
				n.Make(pod + "/" + app).WithLimit(32)
				tally.Count(&event.Event{Kind: event.KindOOMKill, Time: time.Now(), Workload: &n.Find(pod + "/" + app).Identity.Workload})
				test.arrange(n)
				tally.CountPressure(n.Find(pod), event.FromVMPressure, event.Levels{Low: 3})
				var got []string
				for _, series := range counters.Series() {
					if series.Pressure[event.FromVMPressure].Low == 3 {
						got = append(got, series.Labels.Workload)
					}
				}
				if len(got) != 1 || got[0] != test.want {
					t.Errorf("it is counted for %v, want %s", got, test.want)
				}
			})
		})
	}
}
