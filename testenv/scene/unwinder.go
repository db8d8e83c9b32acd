package scene

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// UnwinderPatience is how long the verifier may take over the unwinder's programs under emulation.
const UnwinderPatience = 4 * time.Minute

// Unwinder is an `oomwhy-unwinder --listen` under the shipped memory cap.
type Unwinder struct {
	*Process
	Cgroup *Cgroup
	// Flag has a daemon use it.
	Flag string
}

// StartUnwinder waits until it listens. The wrapper is as a Daemon's.
func StartUnwinder(t testing.TB, wrapper []string, flags ...string) *Unwinder {
	t.Helper()
	socket, c := t.TempDir()+"/unwinder", NewCgroup(t, "/oomwhy-unwinder.service", Limits{Limit: 256})
	args := slices.Concat([]string{"-c", `echo 0 >"$0/cgroup.procs" && exec "$@"`, c.Dir}, wrapper, []string{"oomwhy-unwinder", "--listen", socket}, flags)
	u := &Unwinder{Start(t, exec.Command("sh", args...)), c, "--profile.unwinder=" + socket}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the unwinder's log:\n%.6000s", u.Stderr())
		}
	})
	Eventually(t, "the unwinder's socket", func() bool { _, err := os.Stat(socket); return err == nil })
	return u
}

// Works says whether a process serves the daemon, beside the one that listens.
func (u *Unwinder) Works() bool { return len(u.Cgroup.PIDs()) > 1 }

// Worker is the pid of that process. The test fails if there is none.
func (u *Unwinder) Worker(t testing.TB) int {
	t.Helper()
	workers := slices.DeleteFunc(u.Cgroup.PIDs(), func(pid int) bool { return pid == u.PID })
	if len(workers) != 1 {
		t.Fatalf("the unwinder has the workers %v", workers)
	}
	return workers[0]
}

// AwaitUnwinder has the daemon start its unwinder, as `oomwhy profile` does, and waits until that runs.
func (d *Daemon) AwaitUnwinder() {
	d.t.Helper()
	idle := NewCgroup(d.t, "/idle-until-unwinder.service", Limits{})
	idle.Start("exec sleep 9999")
	defer idle.Remove()
	Eventually(d.t, "the daemon to list "+idle.Path, func() bool { return d.Workload(idle.Path).Text("workload.cgroup") != "" })
	client := Start(d.t, d.ClientCommand("profile", idle.Path, "--seconds=0.1"))
	Within(d.t, UnwinderPatience, "the unwinder to start", func() bool { return !client.Running() })
	if status := d.Status(); client.Wait() != 0 || status.Text("profiles.unwinder.state") != "running" {
		d.t.Fatalf("the unwinder does not run: %v\n%s", status.Get("profiles"), client.Stderr())
	}
}

// HeldFiles lists what a process has open or mapped.
func HeldFiles(t testing.TB, pid int) string {
	return Shell(t, fmt.Sprintf("ls -l /proc/%d/fd 2>/dev/null; cat /proc/%[1]d/maps", pid))
}

// Share is the percentage of a profile's bytes whose stack has a frame that contains the text.
func Share(profile JSON, text string) (percent float64) {
	for _, stack := range profile.List("profile.stacks") {
		if strings.Contains(fmt.Sprint(stack.Get("frames")), text) {
			percent += 100 * float64(stack.Int("bytes")) / float64(profile.Int("profile.total_bytes"))
		}
	}
	return percent
}
