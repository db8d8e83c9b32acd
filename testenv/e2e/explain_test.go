//go:build guest

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func expectScreen(t *testing.T, screen string, texts ...string) {
	t.Helper()
	// A sentence may be wrapped anywhere.
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, text := range texts {
		if !strings.Contains(words(screen), words(text)) {
			t.Errorf("no %q in\n%s", text, screen)
		}
	}
}

func TestExplanations(t *testing.T) {
	ebpf, fallback := bothSources(t)
	each := func(t *testing.T, c *scene.Cgroup, check func(kill scene.JSON, screen string)) {
		for _, d := range []*scene.Daemon{ebpf.In(t), fallback.In(t)} {
			kill := d.WaitEvent(killOf(c))
			check(kill, d.Client("explain"))
		}
	}
	t.Run("a leak shows its ramp", func(t *testing.T) {
		c, _ := scene.NewContainer(t, limits{Limit: 56})
		c.Start("exec oomwhy balloon 99M --step 4M").WaitKilled()
		each(t, c, func(kill scene.JSON, screen string) {
			var rises int
			for history, i := kill.List("history"), 1; i < len(history); i++ {
				if history[i].Int("usage_bytes") > history[i-1].Int("usage_bytes") {
					rises++
				}
			}
			if rises < 10 {
				t.Errorf("%d rises in 13 s: %s", rises, kill)
			}
			expectScreen(t, screen, "steady_growth", "after growing by")
		})
	})
	t.Run("a small victim names its big neighbour", func(t *testing.T) {
		scene.NewCgroup(t, "/shop.slice", limits{Limit: 96})
		small, big := scene.NewCgroup(t, "/shop.slice/small.service", limits{}), scene.NewCgroup(t, "/shop.slice/big.service", limits{Request: 16})
		victim := small.Start("echo 1000 >/proc/self/oom_score_adj; exec " + scene.Balloon(16))
		small.WaitUsage(16)
		big.Start(spared + scene.Balloon(84))
		victim.WaitKilled()
		each(t, small, func(kill scene.JSON, screen string) {
			kill.Expect(t, want{"consumers.0.workload.unit": "big.service", "consumers.0.request_bytes": 16 * mib, "consumers.1.workload.unit": "small.service"})
			expectScreen(t, screen, "Culprit", "big.service", "A small victim")
		})
	})
	t.Run("tmpfs is explained as tmpfs", func(t *testing.T) {
		c, _ := scene.NewContainer(t, limits{Limit: 32})
		t.Cleanup(func() { _ = os.Remove("/tmp/filler") })
		c.Start("exec dd if=/dev/zero of=/tmp/filler bs=64k").WaitKilled()
		each(t, c, func(kill scene.JSON, screen string) {
			kill.Expect(t, want{"memory.shmem_bytes": between{28 * mib, 32 * mib}})
			expectScreen(t, screen, "tmpfs")
		})
		expectScreen(t, ebpf.Client("explain", "--format=mesos"), "Memory limit exceeded: Requested: 32MB Maximum Used: 32MB\n\nMEMORY STATISTICS:")
	})
}

// listeners is a container with two processes that have a handler for SIGTERM, and do not end of it.
func listeners(t *testing.T) *scene.Cgroup {
	c, _ := scene.NewContainer(t, limits{Limit: 64})
	fifo := t.TempDir() + "/never"
	scene.Shell(t, "mkfifo "+fifo)
	for range 2 {
		p := c.Start("trap : TERM; echo ready; while :; do read line <>" + fifo + "; done")
		scene.Eventually(t, "a handler", func() bool { return p.Stdout() != "" })
	}
	return c
}

func TestUserspaceKills(t *testing.T) {
	d := scene.StartDaemon(t)
	// A script's process is named after its file.
	killer := t.TempDir() + "/earlyoom"
	if err := os.WriteFile(killer, []byte("#!/bin/sh\neval \"$1\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	sleepers := func() *scene.Cgroup {
		c, _ := scene.NewContainer(t, limits{Limit: 64})
		c.Start("exec sleep 1000")
		c.Start("exec sleep 1000")
		scene.Eventually(t, "both sleepers", func() bool { return len(c.PIDs()) == 2 })
		return c
	}
	stopped := sleepers()
	scene.Shell(t, "kill -9 $(cat "+stopped.Dir+"/cgroup.procs)")

	impostor, _ := scene.NewContainer(t, limits{})
	impostor.Start("exec " + killer + " 'sleep 1000 & sleep 0.2; kill -9 $!'").Wait()

	// Each sleeper is the init of a pid namespace, which ignores SIGTERM unless it has a handler.
	scene.Start(t, exec.Command(killer, "kill $(cat "+sleepers().Dir+"/cgroup.procs)")).Wait()

	ways := map[string]string{"SIGTERM": "pids=$(cat cgroup.procs); kill $pids; kill -9 $pids"}
	if _, err := os.Stat(stopped.Dir + "/cgroup.kill"); err == nil {
		ways["SIGKILL"] = "echo 1 >cgroup.kill"
	}
	for signal, script := range ways {
		c := sleepers()
		if signal == "SIGTERM" {
			c = listeners(t)
		}
		sender := scene.Start(t, exec.Command(killer, "cd "+c.Dir+"; "+script))
		d.WaitEvent(want{"workload.cgroup": c.Path}).Expect(t, want{
			"kind": "userspace_kill", "sender.comm": "earlyoom", "sender.pid": sender.PID, "signal": signal,
			"victims.1.cgroup": c.Path, "victims.2": nil, "limitation": nil,
		})
	}
	time.Sleep(time.Second)
	if all := d.Events(want{"kind": "sigkill"}); len(all) != 2 || len(scene.Select(all, want{"workload.cgroup": stopped.Path})) != 2 {
		t.Errorf("only the shell's SIGKILLs were not for memory, and there are %v", all)
	}
	if events, kills := len(d.Incidents()), scene.Sum(t, d.Metrics(), "oomwhy_node_oom_events_total"); events != len(ways) || kills != 0 {
		t.Errorf("%d events and %v OOM kills, want %d and 0:\n%s", events, kills, len(ways), d.Stdout())
	}
	scene.ValidateEvents(t, d.Stdout())
}
