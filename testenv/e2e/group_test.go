//go:build guest

package e2e

import (
	"os/exec"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// The kernel counts each victim as it goes, and the record comes only at the end.
// A guest of 2 GiB has room for 5,000 processes, whose kill takes several seconds.
func TestALongGroupKillIsNoGap(t *testing.T) {
	needV2(t)
	size := int(scene.Field(t, "/proc/meminfo", "MemTotal:")) / 400
	ebpf, fallback := bothSources(t)
	c, _ := scene.NewContainer(t, limits{})
	scene.Write(t, c.Dir+"/memory.oom.group", 1)
	// The death of a pid namespace's init would end the rest before the kernel came to them.
	group := scene.Start(t, exec.Command("sh", "-c", "echo 0 >"+c.Dir+"/cgroup.procs; echo 0 >/proc/self/oom_score_adj; "+scene.Crowd(size)))
	scene.Within(t, 2*scene.Patience, "the processes", func() bool { return group.Stdout() != "" })
	// A console that shows each victim's line makes the kill as slow as a much larger one.
	scene.Set(t, "/proc/sys/kernel/printk", 7)
	began := time.Now()
	scene.Write(t, c.Dir+"/memory.max", 0)
	t.Logf("the kill took %s", time.Since(began))
	group.WaitKilled()
	kill := ebpf.WaitEvent(killOf(c))
	if victims := len(kill.List("victims")) + int(kill.Int("victims_omitted")); victims != size+1 {
		t.Errorf("%d victims, want %d", victims, size+1)
	}
	fallback.WaitEvent(killOf(c))
	time.Sleep(scene.GapTime)
	for _, d := range []*scene.Daemon{ebpf, fallback} {
		if events := d.Incidents(); len(events) != 1 {
			t.Errorf("%d events, want the one kill:\n%s", len(events), d.Client("tail", "--after=0"))
		}
	}
}
