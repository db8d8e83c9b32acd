//go:build guest

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestNoFlags(t *testing.T) {
	client := func(uid uint32, args ...string) *scene.Process {
		cmd := exec.Command("oomwhy", args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		p := scene.Start(t, cmd)
		p.Wait()
		return p
	}
	expectScreen(t, client(0, "status").Stderr(), "no oomwhy daemon", "oomwhy run")

	daemon := scene.Start(t, exec.Command("sh", "-c", "echo 0 >/proc/self/oom_score_adj; exec oomwhy run"))
	t.Cleanup(func() { scene.Shell(t, "rm -r /var/lib/oomwhy") })
	scene.Eventually(t, "status to succeed", func() bool { return client(0, "status").Wait() == 0 })
	if score := scene.Read(t, fmt.Sprintf("/proc/%d/oom_score_adj", daemon.PID)); score != "-999" {
		t.Errorf("oom_score_adj is %s", score)
	}
	// The host runs dry, and the daemon is not what is chosen.
	c, id := scene.NewContainer(t, limits{})
	c.Start("exec " + scene.Balloon(2048)).WaitKilled()
	scene.Eventually(t, "the kill", func() bool { return strings.Contains(client(0, "tail", "--kind=oom_kill").Stdout(), id[:12]) })
	if text := client(0, "status").Stdout() + client(0, "top").Stdout(); !strings.Contains(text, "MiB") || strings.Contains(text, "\x1b") {
		t.Errorf("want sizes in MiB and no colour in a pipe:\n%s", text)
	}

	expectScreen(t, client(1000, "status").Stderr(), "permission denied", "--socket-group")
	err := filepath.Walk("/var/lib/oomwhy", func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
	for path, served := range map[string]bool{"/": true, "/metrics": true, "/-/healthy": true, "/-/ready": true, "/v1/status": false, "/v1/events": false, "/debug/pprof/": false} {
		if _, err := scene.Get("tcp", "127.0.0.1:9733", path); (err == nil) != served {
			t.Errorf("%s: %v", path, err)
		}
	}
	if status := daemon.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("exit status %d:\n%s", status, daemon.Stderr())
	}
	doctor := client(0, "doctor", "--json")
	report := scene.ParseJSON(t, doctor.Stdout())
	report.Expect(t, want{"kills_visible": true, "source": "ebpf"})
	if failed := scene.Select(report.List("checks"), want{"ok": false}); len(failed) > 0 || doctor.Wait() != 0 {
		t.Errorf("doctor ended with %d, and found %v", doctor.Wait(), failed)
	}
}

func TestHostileNames(t *testing.T) {
	ebpf, fallback := bothSources(t)
	// The name also tries to pass for the rest of the kernel log's line.
	c := scene.NewCgroup(t, "/\"q\\\x1b[2J\xff\u202e,task_memcg=/innocent,task=x", limits{Limit: 4})
	program := t.TempDir() + "/a\n\x1b[31m\"\xff) b"
	if err := os.WriteFile(program, []byte("#!/bin/sh\nx=x; while :; do x=$x$x; done\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	c.Start("exec '" + program + "'").WaitKilled()
	for _, d := range []*scene.Daemon{ebpf, fallback} {
		d.WaitEvent(want{"kind": "oom_kill"}).Expect(t, want{
			"workload.cgroup": strings.ToValidUTF8(c.Path, "\ufffd"), "victims.0.comm": "a\n\x1b[31m\"\ufffd) b", "limitation.reason": "limit_exceeded",
		})
		scene.LintMetrics(t, d.Metrics())
		text := d.Stdout() + d.Stderr() + d.Client("status") + d.Client("tail") + d.Client("explain") + d.Client("top") + d.Client("status", "--json")
		if strings.ContainsAny(text, "\x1b\u202e") || strings.Contains(text, "\xff") {
			t.Errorf("raw control characters in %q", text)
		}
	}
}

func TestLongAndDeepPaths(t *testing.T) {
	ebpf, fallback := bothSources(t)
	// dive makes the cgroups a level at a time, since the whole path is too long for one call.
	dive := func(top *scene.Cgroup, name string, levels int) {
		t.Cleanup(func() {
			scene.Shell(t, fmt.Sprintf("down() { if cd -P %s 2>/dev/null; then (down); cd -P ..; rmdir %[1]s; fi; }; cd %s; down", name, top.Dir))
		})
		enable := map[bool]string{true: "echo +memory >cgroup.subtree_control;"}[scene.Unified()]
		script := fmt.Sprintf("cd %s; for level in $(seq %d); do %s mkdir %s; cd -P %[4]s; done; echo 0 >cgroup.procs; echo 0 >/proc/self/oom_score_adj; exec %s",
			top.Dir, levels, enable, name, scene.Hog(32))
		scene.Start(t, exec.Command("sh", "-ec", script)).WaitKilled()
	}

	// 16 names of 250 bytes below 79 make the 4,095 that the kernel can print.
	top, name := scene.NewCgroup(t, "/"+strings.Repeat("t", 78), limits{Limit: 8}), strings.Repeat("n", 250)
	dive(top, name, 16)
	whole := top.Path + strings.Repeat("/"+name, 16)
	// The top is charged for each cgroup that is made below it, which is growth that can draw a profile.
	incident := func(d *scene.Daemon, index int) scene.JSON {
		scene.Eventually(t, "the kill", func() bool { return len(d.Incidents()) > index })
		return d.Incidents()[index]
	}
	for _, d := range []*scene.Daemon{ebpf, fallback} {
		incident(d, 0).Expect(t, want{"victims.0.cgroup": whole, "victims.0.cgroup_cut": nil})
		scene.LintMetrics(t, d.Metrics())
	}

	container, id := scene.NewContainer(t, limits{Limit: 8})
	dive(container, "d", 100)
	incident(ebpf, 1).Expect(t, want{"workload.container_id": id, "victims.0.cgroup_cut": true, "limitation.reason": "limit_exceeded"})
	incident(fallback, 1).Expect(t, want{"workload.container_id": id, "victims.0.cgroup_cut": nil, "limitation.reason": "limit_exceeded"})
}

func TestSeriesAreCapped(t *testing.T) {
	d := scene.StartDaemon(t, "--metrics.max-workloads=2")
	for range 5 {
		scene.NewContainer(t, limits{Limit: 10})
		scene.KillOne(t)
	}
	d.WaitEvent(want{"seq": 5})
	d.Status()
	metrics := d.Metrics()
	kills, limited := scene.Sum(t, metrics, "oomwhy_oom_events_total"), strings.Count(metrics, "\noomwhy_memory_limit_bytes{")
	if kills != 5 || limited > 3 || strings.Count(metrics, "\noomwhy_oom_events_total{") > 2 || !strings.Contains(metrics, "(overflow)") {
		t.Errorf("want 5 kills, few series and an overflow in\n%s", metrics)
	}
}

func TestBalloon(t *testing.T) {
	scene.Shell(t, "dd if=/dev/zero of=/data/swap bs=1M count=32; mkswap /data/swap; swapon /data/swap")
	t.Cleanup(func() { scene.Shell(t, "swapoff /data/swap; rm /data/swap") })
	c, _ := scene.NewContainer(t, limits{Limit: 64})
	p := c.Start(`exec oomwhy balloon "24 mb" --step 8M --interval 10ms --hold 1h`)
	scene.Eventually(t, "the last step", func() bool { return strings.Contains(p.Stdout(), "24 MiB of 24 MiB") })
	if locked := scene.Field(t, fmt.Sprintf("/proc/%d/status", p.PID), "VmLck:"); locked != 24<<10 {
		t.Errorf("%d KiB are locked on a host with swap", locked)
	}
	if status := c.Start("exec oomwhy balloon 8M").Wait(); status != 0 {
		t.Errorf("a balloon that fits ended with %d", status)
	}
}
