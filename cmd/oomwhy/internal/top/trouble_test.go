package top

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func troubled() *model {
	m := &model{order: ByRisk}
	m.update(screentest.Troubled(), nil, screentest.Time())
	return m
}

func TestANodeInTrouble(t *testing.T) {
	screentest.Golden(t, "trouble", troubled().text(80, 14)+"\n")
}

func TestIdleRowsShowWhenAskedFor(t *testing.T) {
	for input, want := range map[string]bool{"": false, "a": true, "aa": false, "/boot": true} {
		m := troubled()
		m.typeIn(input)
		if strings.Contains(m.names(), "boot.mount") != want {
			t.Errorf("after %q the rows are %s", input, m.names())
		}
	}
}

func TestALiveWorkloadFitsAndIsSafe(t *testing.T) {
	m := troubled()
	m.live = screentest.Detail(*screentest.Pod("api-0", "app"), "python3")
	screentest.Golden(t, "live", m.text(80, 24)+"\n")
	m.live = screentest.Detail(*screentest.Pod(screentest.Hostile, "app"), strings.Repeat(screentest.Hostile, 9))
	for _, width := range []int{1, 20, 59, 80, 300} {
		screentest.Safe(t, m.text(width, 24), width)
	}
}
