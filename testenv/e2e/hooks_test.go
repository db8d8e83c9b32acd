//go:build guest

package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestADaemonOutlivesItsPins(t *testing.T) {
	d, pinDir := pinnedDaemon(t)
	d.Stop(syscall.SIGTERM)
	d.Start()
	pins := scene.Shell(t, "find "+pinDir+" | sort")

	unpin := scene.Start(t, exec.Command("oomwhy", "unpin", "--pin-dir", pinDir))
	if status := unpin.Wait(); status != 1 || !strings.Contains(unpin.Stderr(), "stop the daemon first") {
		t.Errorf("unpin ended with %d: %s", status, unpin.Stderr())
	}
	scene.Shell(t, "rm -r "+pinDir)
	scene.Eventually(t, "the pins to be back", func() bool { return scene.Shell(t, "find "+pinDir+" | sort") == pins })
	ids := []string{scene.KillOne(t)}
	d.WaitEvent(want{"seq": 1})
	d.Stop(syscall.SIGKILL)
	ids = append(ids, scene.KillOne(t))
	d.Start()
	d.WaitEvent(want{"seq": 2})
	expectKills(t, journalOf(t, d), ids...)
	d.Stop(syscall.SIGTERM)
}

func TestAHookThatMissesAKillIsAttachedAgain(t *testing.T) {
	debugfs := t.TempDir()
	scene.Shell(t, "mount -t debugfs none "+debugfs)
	t.Cleanup(func() { scene.Shell(t, "umount "+debugfs) })
	d := scene.StartDaemon(t, "--ebpf.attach=kprobe")
	scene.Set(t, debugfs+"/kprobes/enabled", 0)
	scene.KillOne(t)
	d.WaitEvent(want{"seq": 1}).Expect(t, want{"gap.cause": "unattributed", "gap.lost": 1})
	if cause := d.SourceOf("oom_kill").Text("cause"); !strings.Contains(cause, "missed 1") {
		t.Errorf("status gives the cause %q", cause)
	}
	scene.Eventually(t, "new programs", func() bool { return strings.Contains(d.SourceOf("oom_kill").Text("cause"), "was attached again") })
	scene.Write(t, debugfs+"/kprobes/enabled", 1)
	id := scene.KillOne(t)
	d.WaitEvent(want{"seq": 2}).Expect(t, want{"workload.container_id": id})
	d.SourceOf("oom_kill").Expect(t, want{"up": true, "cause": nil})
	d.Stop(syscall.SIGTERM)
	if events := journalOf(t, d); len(events) != 2 {
		t.Errorf("%d events, want a gap and a kill", len(events))
	}
}
