//go:build guest

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func pinnedDaemon(t *testing.T, flags ...string) (d *scene.Daemon, pinDir string) {
	pinDir = "/sys/fs/bpf/" + scene.ContainerID()
	t.Cleanup(func() { scene.Shell(t, "oomwhy unpin --pin-dir "+pinDir) })
	return scene.StartDaemon(t, append([]string{"--pin-dir", pinDir}, flags...)...), pinDir
}

func journalOf(t *testing.T, d *scene.Daemon) []scene.JSON {
	t.Helper()
	return scene.ParseLines(t, d.Client("tail", "--json", "--after=0"))
}

func expectKills(t *testing.T, events []scene.JSON, ids ...string) {
	t.Helper()
	if len(events) != len(ids) {
		t.Fatalf("%d events, want %d: %v", len(events), len(ids), events)
	}
	for i, id := range ids {
		events[i].Expect(t, want{"seq": i + 1, "kind": "oom_kill", "workload.container_id": id, "limitation.reason": "limit_exceeded"})
	}
}

func TestPinnedProgramsRecordWhileTheDaemonIsDown(t *testing.T) {
	d, pinDir := pinnedDaemon(t)
	follower := scene.Start(t, d.ClientCommand("tail", "--json", "-f", "--after=0"))
	ids := []string{scene.KillOne(t)}
	d.WaitEvent(want{"seq": 1})
	d.Stop(syscall.SIGKILL)

	before := time.Now()
	ids = append(ids, scene.KillOne(t))
	after := time.Now()
	expectKills(t, journalOf(t, d), ids[0])
	expectScreen(t, d.Client("explain"), ids[0][:12])

	// A clock that is stepped while the daemon is down moves the kill with it.
	const step = time.Hour
	stepClock(t, step)
	t.Cleanup(func() { stepClock(t, -step) })
	d.Start()
	killed, err := time.Parse(time.RFC3339Nano, d.WaitEvent(want{"seq": 2}).Text("time"))
	if slack := 50 * time.Millisecond; err != nil || killed.Before(before.Add(step-slack)) || killed.After(after.Add(step+slack)) {
		t.Errorf("the kill is dated %s (%v), want an hour after %s", killed, err, before)
	}

	// Other options mean other programs, as an upgrade does.
	d.Stop(syscall.SIGTERM)
	ids = append(ids, scene.KillOne(t))
	d.Flags = append(d.Flags, "--ebpf.ring-size=64K")
	d.Start()
	ids = append(ids, scene.KillOne(t))
	d.WaitEvent(want{"seq": 4})
	scene.Eventually(t, "the old ring to go", func() bool { return strings.Count(scene.Shell(t, "ls "+pinDir), "\n") == 1 })
	scene.Eventually(t, "the follower", func() bool { return strings.Count(follower.Stdout(), "\n") >= 4 })
	expectKills(t, journalOf(t, d), ids...)
	expectKills(t, scene.ParseLines(t, follower.Stdout()), ids...)
	if total := scene.Sum(t, d.Metrics(), "oomwhy_node_oom_events_total"); total != 4 {
		t.Errorf("the node's counter is %v, want 4", total)
	}

	// What a run without the pins has reported is not read from them again.
	d.Stop(syscall.SIGTERM)
	pinned := d.Flags
	d.Flags = []string{"--source=fallback"}
	d.Start()
	c, id := scene.NewContainer(t, limits{Limit: 4})
	c.Start("exec " + scene.Hog(16)).WaitKilled()
	d.WaitEvent(want{"seq": 5})
	d.Stop(syscall.SIGTERM)
	d.Flags = pinned
	d.Start()
	ids = append(ids, id, scene.KillOne(t))
	d.WaitEvent(want{"workload.container_id": ids[5]})
	expectKills(t, journalOf(t, d), ids...)

	d.Stop(syscall.SIGTERM)
	scene.Shell(t, "oomwhy unpin --pin-dir "+pinDir)
	if _, err := os.Stat(pinDir); !os.IsNotExist(err) {
		t.Errorf("%s is still there: %v", pinDir, err)
	}
	scene.Eventually(t, "the programs to be unloaded", func() bool { return !strings.Contains(scene.Shell(t, "grep bpf_prog_ /proc/kallsyms || true"), "oom_") })
}

func stepClock(t *testing.T, step time.Duration) {
	now := syscall.NsecToTimeval(time.Now().Add(step).UnixNano())
	if err := syscall.Settimeofday(&now); err != nil {
		t.Fatal(err)
	}
}

func TestPinsThatCannotBeUsedAreLeftAlone(t *testing.T) {
	const pinDir, newer = "/sys/fs/bpf/newer", "/sys/fs/bpf/newer/oomwhy-v99-0-1"
	scene.Shell(t, "mkdir -p "+newer)
	t.Cleanup(func() { scene.Shell(t, "oomwhy unpin --pin-dir "+pinDir) })
	for dir, cause := range map[string]string{pinDir: "pinned layout 99", t.TempDir(): "not on a BPF file system"} {
		d := scene.StartDaemon(t, "--pin-dir", dir)
		expectScreen(t, d.Client("status"), cause)
		d.WaitEvent(want{"workload.container_id": scene.KillOne(t)})
		d.Stop(syscall.SIGTERM)
	}
	scene.Shell(t, "test -d "+newer)
}

func TestKillsMissedWithoutPinningAreAGap(t *testing.T) {
	d := scene.StartDaemon(t)
	id := scene.KillOne(t)
	d.WaitEvent(want{"seq": 1})

	second := scene.NewDaemon(t)
	second.StateDir = d.StateDir
	second.Launch()
	if status := second.Wait(); status == 0 || !strings.Contains(second.Stderr(), fmt.Sprint(d.PID)) {
		t.Errorf("a second daemon ended with %d and did not name pid %d: %s", status, d.PID, second.Stderr())
	}

	d.Stop(syscall.SIGKILL)
	scene.KillOne(t)
	scene.KillOne(t)
	d.Start()
	d.WaitEvent(want{"kind": "gap"}).Expect(t, want{"seq": 2, "gap.cause": "daemon_down", "gap.lost": 2})
	metrics := d.Metrics()
	if lost, kills := scene.Sum(t, metrics, "oomwhy_lost_events_total", "daemon_down"), scene.Sum(t, metrics, "oomwhy_oom_events_total", id); lost != 2 || kills != 1 {
		t.Errorf("%v lost and %v kills of the first container, want 2 and 1", lost, kills)
	}
}

func TestTinyRingAccountsForEveryKill(t *testing.T) {
	const kills = 12
	d := scene.StartDaemon(t, "--ebpf.ring-size=4K")
	d.Signal(syscall.SIGSTOP)
	for range kills {
		scene.KillOne(t)
	}
	d.Signal(syscall.SIGCONT)
	gap := d.WaitEvent(want{"gap.cause": "ring_full"})
	seen := d.Events(want{"kind": "oom_kill"})
	if lost := gap.Int("gap.lost"); len(seen) == 0 || len(seen)+int(lost) != kills {
		t.Errorf("%d events and %d lost, want %d in all", len(seen), lost, kills)
	}
	// The daemon saw neither the cgroup's making nor its removal in time.
	seen[0].Expect(t, want{"limitation.reason": "limit_exceeded", "limitation.certainty": "observed", "memory.limit_bytes": 4 * mib})
	d.WaitEvent(want{"workload.container_id": scene.KillOne(t)})
}

func TestDiskTrouble(t *testing.T) {
	scene.Shell(t, "mkdir -p /data/state /tmp/small; mount -t tmpfs -o size=256k tmpfs /tmp/small")
	t.Cleanup(func() { scene.Shell(t, "umount -l /tmp/small; rm -r /data/state") })
	for _, trouble := range []struct{ name, dir, begin, end string }{
		{"hung", "/data/state", "fsfreeze --freeze /data", "fsfreeze --unfreeze /data"},
		// Last, since read-only goes on with this journal, and would report kills in between as a gap.
		{"full", "/tmp/small/state", "dd if=/dev/zero of=/tmp/small/filler bs=4k || true", "rm /tmp/small/filler"},
	} {
		t.Run(trouble.name, func(t *testing.T) {
			d := scene.NewDaemon(t)
			d.StateDir = trouble.dir
			d.Start()
			scene.Shell(t, trouble.begin)
			t.Cleanup(func() { _ = exec.Command("sh", "-c", trouble.end).Run() })
			var ids []string
			for range 5 {
				ids = append(ids, scene.KillOne(t))
				d.WaitEvent(want{"seq": len(ids)})
			}
			scene.Eventually(t, "a warning", func() bool { return strings.Contains(d.Client("status"), "journal") })
			if failures := scene.Sum(t, d.Metrics(), "oomwhy_dropped_total", "journal_write"); failures == 0 {
				t.Error("the failure is not counted")
			}
			scene.Shell(t, trouble.end)
			scene.Eventually(t, "the journal to resume", func() bool { return d.Status().Get("warnings") == nil })
			d.Stop(syscall.SIGTERM)
			expectKills(t, journalOf(t, d), ids...)
		})
	}
	t.Run("read-only", func(t *testing.T) {
		scene.Shell(t, "mount -o remount,ro /tmp/small")
		d := scene.NewDaemon(t)
		d.StateDir = "/tmp/small/state"
		d.Start()
		d.WaitEvent(want{"workload.container_id": scene.KillOne(t)}).Expect(t, want{"seq": 6})
		scene.Shell(t, "mount -o remount,rw /tmp/small")
		scene.Eventually(t, "the journal to resume", func() bool { return d.Status().Get("warnings") == nil })
		d.Stop(syscall.SIGTERM)
		if events := journalOf(t, d); len(events) != 6 {
			t.Errorf("%d events, want 6", len(events))
		}
	})
}

func TestBlockedStdoutHoldsNothingUp(t *testing.T) {
	const kills = 8
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	if _, _, errno := syscall.Syscall(syscall.SYS_FCNTL, writer.Fd(), syscall.F_SETPIPE_SZ, 4096); errno != 0 {
		t.Fatal(errno)
	}
	d := scene.NewDaemon(t)
	command := d.Command()
	command.Stdout = writer
	d.Process = scene.Start(t, command)
	d.WaitReady()
	var ids []string
	for range kills {
		ids = append(ids, scene.KillOne(t))
	}
	scene.Eventually(t, "every kill in the journal", func() bool { return len(journalOf(t, d)) == kills })

	head := exec.Command("head", "-n", fmt.Sprint(kills))
	head.Stdin = reader
	late := scene.Start(t, head)
	late.Wait()
	expectKills(t, scene.ParseLines(t, late.Stdout()), ids...)

	// With no reader left, a write fails with EPIPE.
	reader.Close()
	scene.KillOne(t)
	scene.Eventually(t, "the drop to be counted", func() bool { return scene.Sum(t, d.Metrics(), "oomwhy_dropped_total", "stdout") == 1 })
	if status := d.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("exit status %d", status)
	}
}
