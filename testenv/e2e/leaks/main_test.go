//go:build guest

// Package leaks tests what the profiles of real programs are called. It needs `make test SUITES=leaks`, which brings those programs.
package leaks

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const (
	programs = "/payload/leaks/"
	// inRuntimes starts a command on the disk that `guest -runtimes` attaches.
	inRuntimes = "PATH=/usr/bin exec /bin/chroot /data "
)

func TestMain(m *testing.M) {
	scene.RequireGuest()
	os.Exit(m.Run())
}

// prepareRuntimes runs a command once, which charges the runtime's files to the root cgroup.
// A container would read them again and again near its limit, which takes minutes under emulation.
func prepareRuntimes(t *testing.T, command string) {
	t.Helper()
	scene.Shell(t, `[ -e /data/proc/self ] || {
			for dir in proc sys dev; do mount --rbind /$dir /data/$dir; done
			mkdir /data/app; cp `+programs+`* /payload/java-leak/* /data/app
		}
		rm -rf /data/tmp/perf-*.map
		`+inRuntimes+command)
}

// incident is a kill and its profile, with what explain says of the kill.
type incident struct {
	profile scene.JSON
	screen  string
}

// leak runs a script in a container until it is killed at a limit in MiB.
func leak(t *testing.T, d *scene.Daemon, limit int, script string) incident {
	t.Helper()
	return startLeak(t, limit, script).await(t, d)
}

// running is a leak on its way to its limit.
type running struct {
	*scene.Process
	cgroup *scene.Cgroup
	id     string
}

func startLeak(t *testing.T, limit int, script string) running {
	c, id := scene.NewContainer(t, scene.Limits{Limit: limit})
	return running{c.Start(script), c, id}
}

func (r running) await(t *testing.T, d *scene.Daemon) incident {
	t.Helper()
	d = d.In(t)
	for began := time.Now(); r.Running(); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > 3*time.Minute {
			t.Fatalf("the leak has not ended:\n%s", scene.Shell(t, "cd "+r.cgroup.Dir+"; cat memory.current memory.events memory.stat"))
		}
	}
	r.WaitKilled()
	r.cgroup.Remove()
	profile := d.WaitEvent(scene.Want{"kind": "profile", "workload.container_id": r.id})
	screen := d.Client("explain", fmt.Sprint(profile.Int("profile.kill_seq")))
	t.Logf("\n%s", screen)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%.6000s", profile)
		}
	})
	return incident{profile, screen}
}

// expectThreeToOne checks that both functions have their shares within ten points, and are on the screen.
func (i incident) expectThreeToOne(t *testing.T, larger, smaller string) {
	t.Helper()
	for function, want := range map[string]float64{larger: 75, smaller: 25} {
		if got := scene.Share(i.profile, function); got < want-10 || got > want+10 {
			t.Errorf("%s has %.0f%%, want %.0f%%", function, got, want)
		}
		i.expectShown(t, "%  "+function)
	}
}

func (i incident) expectShown(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(i.screen), " "), strings.Join(strings.Fields(text), " ")) {
			t.Errorf("explain does not show %q", text)
		}
	}
}
