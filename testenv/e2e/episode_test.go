//go:build guest

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

type trouble struct {
	name, state string
	applies     bool
	// arrange returns the workload, and the cgroup whose limit causes the trouble.
	arrange func(t *testing.T) (workload, domain *scene.Cgroup)
}

// patientHog pads a short read, so that it touches memory only in user mode, where a fault waits.
// A Go program would crash at its next signal, for want of a page to deliver it on.
const patientHog = "dd if=/proc/version of=/dev/null bs=64M conv=sync"

func troubles(countsRefaults bool) []trouble {
	return []trouble{
		{"looping file", "thrashing", countsRefaults, func(t *testing.T) (_, _ *scene.Cgroup) {
			c, _ := scene.NewContainer(t, limits{Limit: 64})
			c.Start("exec " + scene.Balloon(48))
			c.WaitUsage(48)
			c.Start("exec " + scene.LoopOverFile())
			return c, c
		}},
		{"heap at a parent's memory.high", "throttled", scene.Unified(), func(t *testing.T) (_, _ *scene.Cgroup) {
			parent := scene.NewCgroup(t, "/held.slice", limits{})
			scene.Write(t, parent.Dir+"/memory.high", 16*mib)
			c := scene.NewCgroup(t, "/held.slice/heap.service", limits{})
			// Linux 5.10 throttles only on the way back to user mode, so a hog that takes all in one read is soon done.
			c.Start("exec " + patientHog)
			return c, parent
		}},
		{"unkillable hog", "stuck", true, func(t *testing.T) (_, _ *scene.Cgroup) {
			c, _ := scene.NewContainer(t, limits{Limit: 16})
			c.Start("echo -1000 >/proc/self/oom_score_adj; exec " + patientHog)
			return c, c
		}},
		{"killer disabled", "stuck", !scene.Unified(), func(t *testing.T) (_, _ *scene.Cgroup) {
			c, _ := scene.NewContainer(t, limits{Limit: 16})
			scene.Write(t, c.Dir+"/memory.oom_control", 1)
			c.Start("exec " + patientHog)
			return c, c
		}},
	}
}

func TestEpisodes(t *testing.T) {
	ebpf, fallback := bothSources(t)
	countsRefaults := scene.Unified() || strings.Contains(scene.Read(t, scene.MemoryRoot()+"/memory.stat"), "workingset_refault")
	if status := ebpf.Client("status"); strings.Contains(status, "Not seen here: thrashing") == countsRefaults {
		t.Errorf("cgroups count refaults: %v, but the status is:\n%s", countsRefaults, status)
	}
	episodes := 0
	for _, trouble := range troubles(countsRefaults) {
		if trouble.applies {
			episodes++
			t.Run(trouble.name, func(t *testing.T) { expectEpisode(t, trouble, ebpf.In(t), fallback.In(t)) })
		}
	}
	scene.DropCaches(t)
	c, _ := scene.NewContainer(t, limits{Limit: 32})
	// Paced, so that it lasts long enough to be mistaken for an episode.
	reader := c.Start("for part in $(seq 0 29); do dd if=/data/big of=/dev/null bs=64k count=160 skip=$((part*160)); sleep 0.15; done")
	// Nor is a limit stuck while it has somebody to kill, even one inside a workload.
	inner, kills := scene.NewCgroup(t, "/pool.service/worker", limits{Limit: 4}), 0
	for ; reader.Running(); kills++ {
		inner.Start("sleep 0.5; exec " + scene.Hog(16)).WaitKilled()
	}
	time.Sleep(2 * time.Second)
	for _, d := range []*scene.Daemon{ebpf, fallback} {
		scene.Eventually(t, "the kills", func() bool { return len(d.Events(want{"kind": "oom_kill"})) >= kills })
		if events := d.Incidents(); len(events) != 2*episodes+kills {
			t.Errorf("%d events, want %d kills, and a start and an end for each of %d episodes:\n%s", len(events), kills, episodes, d.Client("tail", "--after=0"))
		}
		scene.ValidateEvents(t, d.Stdout())
	}
}

func expectEpisode(t *testing.T, trouble trouble, daemons ...*scene.Daemon) {
	scene.DropCaches(t)
	c, domain := trouble.arrange(t)
	edge := func(phase string) want {
		return want{"kind": "pressure", "workload.cgroup": c.Path, "pressure.phase": phase}
	}
	for _, d := range daemons {
		start := d.WaitEvent(edge("start"))
		start.Expect(t, want{"pressure.state": trouble.state, "domain.cgroup": domain.Path})
		t.Log(start.Text("source"), start.Text("pressure.message"))
		d.Workload(c.Path).Expect(t, want{"pressure.state": trouble.state})
		if state := scene.Sum(t, d.Metrics(), "oomwhy_pressure_state", fmt.Sprintf("state=%q", trouble.state)); state != 1 {
			t.Errorf("oomwhy_pressure_state is %v", state)
		}
	}
	// One episode ends by itself; the others end sooner, with their cgroups.
	for _, pid := range c.PIDs() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if trouble.name != "unkillable hog" {
		c.Remove()
	}
	for _, d := range daemons {
		d.WaitEvent(edge("end")).Expect(t, want{"pressure.state": trouble.state})
		if state := scene.Samples(t, d.Metrics(), "oomwhy_pressure_state"); len(state) > 0 {
			t.Errorf("oomwhy_pressure_state is %v after the end", state)
		}
	}
}
