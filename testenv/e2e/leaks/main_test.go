//go:build guest

// Package leaks tests what the profiles of real programs are called. It needs `make test SUITES=leaks`, which brings those programs.
package leaks

import (
	"fmt"
	"os"
	"strings"
	"testing"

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
			mkdir /data/app; cp `+programs+`leak.* `+programs+`leak-c-dynamic /data/app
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
	d = d.In(t)
	c, id := scene.NewContainer(t, scene.Limits{Limit: limit})
	c.Start(script).WaitKilled()
	c.Remove()
	profile := d.WaitEvent(scene.Want{"kind": "profile", "workload.container_id": id})
	screen := d.Client("explain", fmt.Sprint(profile.Int("profile.kill_seq")))
	t.Logf("\n%s", screen)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%.6000s", profile)
		}
	})
	return incident{profile, screen}
}

// share is the percentage of a profile's bytes whose stack has a frame that contains the text.
func share(profile scene.JSON, text string) (percent float64) {
	for _, stack := range profile.List("profile.stacks") {
		if strings.Contains(fmt.Sprint(stack.Get("frames")), text) {
			percent += 100 * float64(stack.Int("bytes")) / float64(profile.Int("profile.total_bytes"))
		}
	}
	return percent
}

// expectThreeToOne checks that both functions have their shares within ten points, and are on the screen.
func (i incident) expectThreeToOne(t *testing.T, larger, smaller string) {
	t.Helper()
	for function, want := range map[string]float64{larger: 75, smaller: 25} {
		if got := share(i.profile, function); got < want-10 || got > want+10 {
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
