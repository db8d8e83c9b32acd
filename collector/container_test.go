package collector

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestKillsOfOtherNodesInTheCountAreNoGap(t *testing.T) {
	onRig(t, "cgroup v1", func(t *testing.T, r *rig) {
		r.Container, r.KillCountErr = true, errors.New("counted with the host's")
		r.start()
		r.Counts.Kills += 3
		r.kill(web)
		r.pass(30 * time.Second)
		if events := r.stored(); len(events) != 1 || events[0].Gap != nil || r.source.missed != 0 {
			t.Errorf("%d events, and the hook is said to have missed %d kills", len(events), r.source.missed)
		}
		if warnings := strings.Join(r.status().Warnings, "\n"); !strings.Contains(warnings, "lost kills cannot be counted") {
			t.Errorf("the warnings are %q", warnings)
		}
	})
}
