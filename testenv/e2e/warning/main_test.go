//go:build guest

// Package warning tests what the built binary says before a kill, and of a node that thrashes.
package warning

import (
	"fmt"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

type (
	want    = scene.Want
	between = scene.Between
	limits  = scene.Limits
)

func TestMain(m *testing.M) { scene.Main(m) }

// bothSources starts a daemon on eBPF and one on the fallback.
func bothSources(t *testing.T, program, warnBefore string) (daemons []*scene.Daemon) {
	for _, source := range []string{"ebpf", "fallback"} {
		d := scene.NewDaemon(t, "--source="+source, "--warn-before="+warnBefore)
		d.Program = program
		d.Launch()
		daemons = append(daemons, d)
	}
	for _, d := range daemons {
		d.WaitReady()
	}
	return daemons
}

// expectScreens wants a text in both `tail` and `explain` of an event, wherever their lines break.
func expectScreens(t *testing.T, d *scene.Daemon, e scene.JSON, text string) {
	t.Helper()
	for _, args := range [][]string{{"tail", "--kind", e.Text("kind")}, {"explain", fmt.Sprint(e.Int("seq"))}} {
		screen := d.Client(args...)
		t.Logf("oomwhy %s\n%s", strings.Join(args, " "), screen)
		if !strings.Contains(strings.Join(strings.Fields(screen), " "), text) {
			t.Errorf("oomwhy %s does not say %q", args[0], text)
		}
	}
}
