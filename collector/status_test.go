package collector

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
)

func (r *rig) expectRows(t *testing.T, want string) {
	t.Helper()
	var got []string
	for _, row := range r.status().Workloads {
		text := fmt.Sprint(row.Workload.DisplayName(), ":", row.OOMEvents)
		if row.Limitation != nil {
			text += fmt.Sprint("@", row.LastKillSeq)
		}
		if row.Gone {
			text += "(gone)"
		}
		got = append(got, text)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("status has %q, want %q", got, want)
	}
}

func TestStatus(t *testing.T) {
	const mine, theirs = "/user.slice/user-1000.slice/session-3.scope", "/user.slice/user-1001.slice/session-9.scope"
	onRig(t, "a kill shows on its own session only", func(t *testing.T, r *rig) {
		r.Make(theirs)
		r.start()
		r.kill(mine)
		r.kill(mine)
		r.expectRows(t, "session-3.scope:2@2 session-9.scope:0")
		r.kill(theirs)
		r.Make(mine).Remove()
		r.expectRows(t, "session-3.scope:2@2(gone) session-9.scope:1@3")
		r.stop()
		r.start()
		r.expectRows(t, "session-3.scope:2@2(gone) session-9.scope:1@3")
		r.pass(61 * time.Minute)
		r.expectRows(t, "session-9.scope:1@3")
	})
	onRig(t, "a restarted unit keeps its kills, wherever it runs", func(t *testing.T, r *rig) {
		r.start()
		for i := range 20 {
			path := fmt.Sprintf("/s%d.slice/web.service", i)
			r.kill(path)
			r.Make(path).Remove()
		}
		r.expectRows(t, "web.service:20@20(gone)")
		r.Make(web)
		r.expectRows(t, "web.service:20@20")
	})
	onRig(t, "two live units of one name are apart", func(t *testing.T, r *rig) {
		r.Make("/b.slice/web.service")
		r.start()
		r.kill("/a.slice/web.service")
		r.expectRows(t, "web.service:1@1 web.service:0")
	})
	onRig(t, "it has a cgroup that was made just before", func(t *testing.T, r *rig) {
		r.start()
		r.Make(web).WithLimit(32).Holding(8)
		if memory := r.status().Workloads[0].Memory; *memory.LimitBytes != 32*hosttest.MiB || *memory.UsageBytes != 8*hosttest.MiB {
			t.Errorf("its memory is %+v", memory)
		}
	})
	onRig(t, "a scrape reads no file", func(t *testing.T, r *rig) {
		r.Make(web).Holding(8)
		r.start()
		r.Reads = 0
		if gauges := r.snapshot().Gauges; len(gauges) != 1 || gauges[0].Usage.Bytes != 8*hosttest.MiB || r.Reads != 0 {
			t.Errorf("it read %d files for %+v", r.Reads, gauges)
		}
	})
}

func TestTheLoop(t *testing.T) {
	onRig(t, "a source is told of the kills that it missed", func(t *testing.T, r *rig) {
		r.start()
		r.Counts.Kills += 2
		r.pass(10 * time.Second)
		if seen := r.seen(); r.source.missed != 2 || len(seen) != 1 || *seen[0].Gap != (event.Gap{Cause: event.GapUnattributed, Lost: 2}) {
			t.Errorf("it was told of %d, and there are %d events", r.source.missed, len(seen))
		}
	})
	onRig(t, "but not of those from while the daemon was down", func(t *testing.T, r *rig) {
		r.start()
		r.stop()
		r.Counts.Kills += 2
		r.start()
		r.pass(10 * time.Second)
		if seen := r.seen(); r.source.missed != 0 || len(seen) != 1 || *seen[0].Gap != (event.Gap{Cause: event.GapDaemonDown, Lost: 2}) {
			t.Errorf("it was told of %d, and there are %d events", r.source.missed, len(seen))
		}
	})
	onRig(t, "a source that stays down is unhealthy", func(t *testing.T, r *rig) {
		r.start()
		r.source.down = true
		r.pass(20 * time.Second)
		r.must(r.collector.Healthy())
		r.pass(20 * time.Second)
		if r.collector.Healthy() == nil {
			t.Error("it is healthy after 40 s")
		}
		r.source.down = false
		r.pass(5 * time.Second)
		r.must(r.collector.Healthy())
	})
}
