//go:build guest

package warning

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// coresOf starts to measure a daemon, and returns a function that gives the share of a core that it has used since.
func coresOf(t *testing.T, d *scene.Daemon) func() float64 {
	used := func() (seconds float64) {
		// These are its own user and system times, and those of its children, in hundredths of a second.
		for _, field := range strings.Fields(scene.Read(t, fmt.Sprintf("/proc/%d/stat", d.PID)))[13:17] {
			ticks, _ := strconv.ParseFloat(field, 64)
			seconds += ticks / 100
		}
		return seconds
	}
	before, began := used(), time.Now()
	return func() float64 { return (used() - before) / time.Since(began).Seconds() }
}

// The guest needs 3 GiB.
func TestScaleOfAHundredLeaks(t *testing.T) {
	const leaks = 100
	d := scene.StartDaemon(t)
	var leakers []*scene.Process
	for i := range leaks {
		leakers = append(leakers, service(t, fmt.Sprint("leak", i), 24).Start("exec oomwhy balloon 1G --step 280K --interval 500ms"))
	}
	cores := coresOf(t, d)
	for _, leaker := range leakers {
		leaker.WaitKilled()
	}
	t.Logf("the daemon used %.2f of a core", cores())
	scene.Eventually(t, "every kill", func() bool { return len(d.Events(want{"kind": "oom_kill"})) == leaks })
	warned, inTime := map[string]bool{}, 0
	for _, e := range d.Events(nil) {
		switch cgroup := e.Text("workload.cgroup"); e.Text("kind") {
		case "warning":
			warned[cgroup] = true
		case "oom_kill":
			if warned[cgroup] {
				inTime++
			}
		}
	}
	t.Logf("%d of %d leaks were warned of before their kills", inTime, leaks)
	if inTime < 95 {
		t.Error("want at least 95")
	}
}

func TestScaleOfOneCgroupOfThousandsOfProcesses(t *testing.T) {
	const processes = 5000
	d, c := scene.StartDaemon(t), service(t, "crowd", 0)
	crowd := c.Start(scene.Crowd(processes))
	scene.Within(t, 2*scene.Patience, "the processes", func() bool { return crowd.Stdout() != "" })
	// The growth begins above the share of a limit from which processes are read.
	room := int(c.Usage()/scene.MiB) / 2
	scene.Write(t, c.File("memory.limit_in_bytes", "memory.max"), c.Usage()+int64(room)*scene.MiB)
	cores := coresOf(t, d)
	c.Start(leak(room)).WaitKilled()
	t.Logf("the daemon used %.2f of a core", cores())
	kill := d.WaitEvent(want{"kind": "oom_kill", "workload.cgroup": c.Path})
	if warning := d.WaitEvent(want{"kind": "warning", "workload.cgroup": c.Path}); warning.Int("seq") > kill.Int("seq") {
		t.Error("the warning came after the kill")
	}
}
