package render

import (
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestANodeInTrouble(t *testing.T) {
	status, style := screentest.Troubled(), Style{Width: 80}
	screentest.Golden(t, "trouble", Status(status, screentest.Time(), style)+Event(screentest.Eviction(), style))
	screentest.Golden(t, "trouble-all", WholeStatus(status, screentest.Time(), style))
}

func TestTheNodesUnknownFiguresAreLeftOut(t *testing.T) {
	if got, _ := NodeMemory(&event.NodeMemory{TotalBytes: 1 << 30}); got != "Memory 1 GiB" {
		t.Error(got)
	}
}
