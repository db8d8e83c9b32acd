//go:build guest

package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// pinnedOn prepares a pinned daemon with its state in a directory, which is removed when the test ends.
func pinnedOn(t *testing.T, stateDir string) *scene.Daemon {
	pinDir := "/sys/fs/bpf/" + scene.ContainerID()
	t.Cleanup(func() { scene.Shell(t, "oomwhy unpin --pin-dir "+pinDir+"; rm -r "+stateDir) })
	d := scene.NewDaemon(t, "--pin-dir", pinDir)
	d.StateDir = stateDir
	return d
}

// freeze makes every write to /data hang until the function that it returns is called.
func freeze(t *testing.T) (thaw func()) {
	scene.Shell(t, "fsfreeze --freeze /data")
	thaw = func() { _ = exec.Command("fsfreeze", "--unfreeze", "/data").Run() }
	t.Cleanup(thaw)
	return thaw
}

// expectNothingLost makes one more kill, which must come next, and looks for the others under their first numbers.
func expectNothingLost(t *testing.T, d *scene.Daemon, ids ...string) {
	t.Helper()
	ids = append(ids, scene.KillOne(t))
	d.WaitEvent(want{"workload.container_id": ids[len(ids)-1]})
	metrics := d.Metrics()
	if lost, kills := scene.Sum(t, metrics, "oomwhy_lost_events_total"), scene.Sum(t, metrics, "oomwhy_node_oom_events_total"); lost != 0 || int(kills) != len(ids) {
		t.Errorf("the counters have %v kills and %v lost, want %d and 0", kills, lost, len(ids))
	}
	d.Stop(syscall.SIGTERM)
	expectKills(t, journalOf(t, d), ids...)
}

func TestAStopOnAFullDiskLosesNothing(t *testing.T) {
	small := t.TempDir()
	scene.Shell(t, "mount -t tmpfs -o size=256k tmpfs "+small)
	t.Cleanup(func() { scene.Shell(t, "umount "+small) })
	d := pinnedOn(t, small+"/state")
	d.Start()
	scene.Shell(t, "dd if=/dev/zero of="+small+"/filler bs=4k || true")
	var ids []string
	for range 20 {
		ids = append(ids, scene.KillOne(t))
	}
	d.WaitEvent(want{"seq": 20})
	d.Stop(syscall.SIGTERM)
	scene.Shell(t, "rm "+small+"/filler")
	d.Start()
	expectNothingLost(t, d, ids...)
}

func TestAFrozenDiskLosesNothing(t *testing.T) {
	d := pinnedOn(t, "/data/frozen")

	// With no directory yet, the start can only wait, and says for what.
	thaw := freeze(t)
	d.Launch()
	t.Cleanup(thaw)
	scene.Eventually(t, "word of the wait", func() bool { return strings.Contains(d.Stderr(), "waiting for the state directory /data/frozen") })
	ids := []string{scene.KillOne(t)}
	thaw()
	d.WaitEvent(want{"seq": 1})

	freeze(t)
	ids = append(ids, scene.KillOne(t))
	d.Signal(syscall.SIGTERM)
	scene.Eventually(t, "the daemon to give up on its disk", func() bool { return strings.Contains(d.Stderr(), "the journal is not whole") })
	thaw()
	d.Wait()

	// With a directory, it starts whole.
	freeze(t)
	d.Start()
	t.Cleanup(thaw)
	expectScreen(t, d.Client("status"), "does not answer")
	thaw()
	expectNothingLost(t, d, ids...)
}
