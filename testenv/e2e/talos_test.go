//go:build guest

package e2e

import (
	"os"
	"os/exec"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestTalosKillsButNotItsStops(t *testing.T) {
	d := scene.StartDaemon(t)
	// signal has a script of that name, which is then its process's, signal a new container.
	signal := func(sender, script string) *scene.Cgroup {
		program := t.TempDir() + "/" + sender
		if err := os.WriteFile(program, []byte("#!/bin/sh\neval \"$1\"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		c := listeners(t)
		scene.Start(t, exec.Command(program, "cd "+c.Dir+"; "+script)).Wait()
		return c
	}
	want := 1
	stopped := signal("machined", "pids=$(cat cgroup.procs); kill $pids; kill -9 $pids")
	if _, err := os.Stat(stopped.Dir + "/cgroup.kill"); err == nil {
		// This is no Talos kernel, so its init is not Talos's.
		signal("init", "echo 1 >cgroup.kill")
		killed := signal("machined", "echo 1 >cgroup.kill")
		d.WaitEvent(scene.Want{"workload.cgroup": killed.Path}).Expect(t, scene.Want{
			"kind": "userspace_kill", "sender.comm": "machined", "signal": "SIGKILL", "victims.1.cgroup": killed.Path,
		})
		want++
	}
	// Records come in order, so by this event any wrong one has come too.
	d.WaitEvent(scene.Want{"workload.cgroup": signal("earlyoom", "kill -9 $(cat cgroup.procs)").Path})
	if got := len(d.Incidents()); got != want {
		t.Errorf("%d events, want %d:\n%s", got, want, d.Stdout())
	}
}
