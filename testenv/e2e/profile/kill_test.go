//go:build guest

package profile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestKills(t *testing.T) {
	d := startProfiling(t, withCapabilities(unitCapabilities))
	d.Status().Expect(t, want{"profiles.on": true, "profiles.cause": nil, "profiles.armed": nil})
	unarmedLinks := links(t, d)

	t.Run("stripped Go with its binary deleted", func(t *testing.T) { killStrippedGo(t, d.In(t)) })

	t.Run("beside a busy reader", func(t *testing.T) {
		d, c := d.In(t), scene.NewCgroup(t, "/reader.service", limits{Limit: 64})
		scene.DropCaches(t)
		c.Start("while :; do cat /data/big >/dev/null; done")
		c.WaitUsage(56)
		c.Start("exec /payload/leaks/leak-c 5").WaitKilled()
		c.Remove()
		e := profileOfKill(t, d, c)
		t.Logf("cache_image %.0f%%, keep_session %.0f%%, beside %d MiB of cache", share(e, "cache_image"), share(e, "keep_session"), e.Int("profile.cache_bytes")/scene.MiB)
		e.Expect(t, want{"profile.stacks.0.frames.0": "cache_image"})
		if e.Int("profile.cache_bytes") < e.Int("profile.total_bytes") {
			t.Error("not as arranged: the reader took less than the leak")
		}
	})

	scene.Eventually(t, "the hook to be detached", func() bool { return links(t, d) == unarmedLinks })
	if files := openFiles(t, d); strings.Contains(files, "/data/api") || strings.Contains(files, "leak-c") {
		t.Errorf("the daemon still holds a workload's file:\n%s", files)
	}
}

func killStrippedGo(t *testing.T, d *scene.Daemon) {
	unarmedLinks := links(t, d)
	c := scene.NewCgroup(t, "/go.service", limits{Limit: 96})
	scene.Shell(t, "cp /payload/leaks/leak-go /data/api; sync")
	leak := c.Start("exec /data/api 8")
	c.WaitUsage(4)
	if err := os.Remove("/data/api"); err != nil {
		t.Fatal(err)
	}
	scene.Eventually(t, "the hooks", func() bool { return links(t, d) == unarmedLinks+3 })
	if screen := d.Client("status"); !strings.Contains(screen, "Profiles are on. Sampling now: go.service.") {
		t.Errorf("status does not name the armed workload:\n%s", screen)
	}
	leak.WaitKilled()
	c.Remove()
	e := profileOfKill(t, d, c)
	expectThreeToOne(t, e, "main.cacheImage", "main.keepSession")
	e.Expect(t, want{"profile.measure": "kept", "profile.stacks.0.comm": "api", "profile.stacks.0.cut_short": nil, "profile.notes": nil})
	t.Log("\n" + d.Client("explain", fmt.Sprint(e.Int("profile.kill_seq"))))
}
