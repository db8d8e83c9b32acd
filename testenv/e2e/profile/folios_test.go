//go:build guest

package profile

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestMultiSizeHugePages(t *testing.T) {
	const size = "/sys/kernel/mm/transparent_hugepage/hugepages-64kB"
	scene.Write(t, size+"/enabled", "always")
	t.Cleanup(func() { scene.Write(t, size+"/enabled", "never") })
	d := startProfiling(t, withCapabilities(unitCapabilities))
	c := scene.NewCgroup(t, "/leak.service", limits{})
	c.Start("exec /payload/leaks/leak-c 8")
	c.WaitUsage(2)
	e := scene.ParseJSON(t, d.Client("profile", "leak.service", "--seconds=6", "--json"))
	if strings.TrimSpace(scene.Read(t, size+"/stats/anon_fault_alloc")) == "0" {
		t.Fatal("the leak got no such page")
	}
	expectThreeToOne(t, e, "cache_image", "keep_session")
	if got := e.Int("profile.total_bytes") / scene.MiB; got < 38 || got > 58 {
		t.Errorf("%d MiB in 6 s of a leak of 8 MiB a second", got)
	}
}
