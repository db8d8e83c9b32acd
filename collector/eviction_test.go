package collector

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestAnEvictionIsRememberedAcrossRestarts(t *testing.T) {
	for name, end := range map[string]func(*rig){"from the checkpoint": (*rig).stop, "from the journal": (*rig).crash} {
		onRig(t, name, func(t *testing.T, r *rig) {
			r.start()
			pod := &event.Workload{Namespace: "shop", Pod: "db-0", PodUID: "1"}
			r.collector.requests <- func() {
				e := &event.Event{Time: time.Now(), Kind: event.KindEviction, Workload: pod}
				r.collector.evicted.Apply(e)
				r.collector.emit(e)
			}
			r.pass(5 * time.Second)
			end(r)
			r.start()
			if !r.collector.evicted.Pods["1"] {
				t.Error("the pod would be reported again")
			}
			snapshot := r.snapshot()
			if totals := snapshot.Totals; totals.Evictions != 1 || len(totals.OOMEvents) > 0 || len(snapshot.Series) != 1 || snapshot.Series[0].Evictions != 1 {
				t.Errorf("the counters are %+v and %+v", totals, snapshot.Series)
			}
			if rows := r.status().Workloads; len(rows) != 1 || rows[0].LastEvictionSeq != 1 || rows[0].OOMEvents != 0 {
				t.Errorf("the rows are %+v", rows)
			}
		})
	}
}
