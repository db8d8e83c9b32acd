package explain

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestEviction(t *testing.T) {
	screentest.Golden(t, "eviction", strings.Join(Lines(screentest.Eviction(), render.Style{Width: 80}), "\n")+"\n")
}
