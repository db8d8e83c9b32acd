package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestOnlyAnotherRunIsALaterLife(t *testing.T) {
	unit, first, second := &event.Workload{Unit: "api.service"}, &event.Workload{Name: "web", ContainerID: "a"}, &event.Workload{Name: "web", ContainerID: "b"}
	for name, c := range map[string]struct {
		killed, ended     *event.Workload
		killedID, endedID uint64
		later             int
	}{
		"the same cgroup":                 {unit, unit, 5, 5, 0},
		"a cgroup that was not yet known": {unit, unit, 0, 5, 0},
		"the unit's next":                 {unit, unit, 5, 6, 1},
		"the same container":              {first, first, 0, 5, 0},
		"the same one, started again":     {first, first, 5, 6, 1},
		"another container":               {first, second, 0, 6, 1},
		"another name":                    {first, unit, 5, 6, 0},
	} {
		lives := Lives{}
		lives.Note(&event.Event{Kind: event.KindOOMKill, Workload: c.killed}, c.killedID)
		if lives.End(c.ended, c.endedID, time.Unix(9, 0)); len(lives.Later()) != c.later {
			t.Errorf("%s: %v", name, lives.Later())
		}
		if lives.Note(&event.Event{Kind: event.KindSigkill, Workload: c.killed}, 7); len(lives.Later()) > 0 {
			t.Errorf("%s: a life from before the last event is later", name)
		}
	}
	lives := Lives{}
	for seq := range uint64(maxLives + 1) {
		lives.Note(&event.Event{Seq: seq, Kind: event.KindOOMKill, Workload: &event.Workload{Name: fmt.Sprint(seq)}}, 0)
	}
	if _, oldest := lives["0"]; oldest || len(lives) != maxLives {
		t.Errorf("it keeps %d names", len(lives))
	}
}
