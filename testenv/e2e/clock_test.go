//go:build guest

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// clockSetter returns a function that puts the guest's clock that far from the right time. The test's end puts it back.
func clockSetter(t *testing.T) func(wrongBy time.Duration) {
	began := time.Now()
	set := func(wrongBy time.Duration) {
		at := unix.NsecToTimespec(began.Add(time.Since(began) + wrongBy).UnixNano())
		if err := unix.ClockSettime(unix.CLOCK_REALTIME, &at); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { set(0) })
	return set
}

func TestAWrongClockErasesNothing(t *testing.T) {
	const year = 365 * 24 * time.Hour
	setClock := clockSetter(t)
	d := scene.StartDaemon(t)
	var ids []string
	kill := func() {
		ids = append(ids, scene.KillOne(t))
		d.WaitEvent(want{"workload.container_id": ids[len(ids)-1]})
	}
	// A stop stores the history, and a start prunes the journal.
	restart := func(wrongBy time.Duration) {
		d.Stop(syscall.SIGTERM)
		setClock(wrongBy)
		d.Start()
	}
	// This one ends before the first step, so only the stored history knows of it.
	early, earlyID := scene.NewContainer(t, limits{Limit: 64})
	balloon := early.Start("exec " + scene.Balloon(20))
	early.WaitUsage(20)
	scene.Eventually(t, "the early container's need", func() bool {
		return len(scene.Select(scene.ParseJSON(t, d.Client("report", "--json")).List("workloads"),
			want{"workload.container_id": earlyID, "peak_bytes": between{20 * mib, 40 * mib}})) == 1
	})
	balloon.Stop(syscall.SIGTERM)
	early.Remove()
	kill()
	restart(0)

	setClock(year)
	kill()
	restart(-year)
	kill()
	restart(year)
	for _, id := range ids {
		if kills := scene.Sum(t, d.Metrics(), "oomwhy_oom_events_total", id); kills != 1 {
			t.Errorf("%s has %v kills in the metrics", id, kills)
		}
	}
	setClock(0)

	expect := func() {
		t.Helper()
		expectKills(t, journalOf(t, d), ids...)
		expectKills(t, scene.ParseLines(t, d.Client("tail", "--json", "--since=1h")), ids[0])
		scene.ParseJSON(t, d.Client("explain", "--json", "--since=1h")).Expect(t, want{"workload.container_id": ids[0]})
		text := d.Client("report", "--json", "--since=1h")
		report := scene.ParseJSON(t, text)
		rows := scene.Select(report.List("workloads"), want{"workload.container_id": earlyID, "peak_bytes": between{20 * mib, 40 * mib}})
		if !report.Matches(want{"kills": 1}) || len(rows) != 1 || strings.Contains(text, ids[1]) || strings.Contains(text, ids[2]) {
			t.Errorf("want one kill and the need of %s, and nothing of %v, in %s", earlyID, ids[1:], text)
		}
	}
	expect()
	found, err := scene.Get("unix", d.Socket, fmt.Sprint("/v1/search?after=0&since=", time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)))
	if err != nil {
		t.Fatal(err)
	}
	expectKills(t, scene.ParseLines(t, found), ids[0])
	d.Stop(syscall.SIGTERM)
	expect()

	// Real age still counts, also while no daemon runs and the clock is wrong.
	setClock(-year)
	time.Sleep(2 * time.Second)
	d.Flags = append(d.Flags, "--journal.max-age=1s")
	d.Start()
	scene.Eventually(t, "the events to expire", func() bool { return len(journalOf(t, d)) == 0 })
}
