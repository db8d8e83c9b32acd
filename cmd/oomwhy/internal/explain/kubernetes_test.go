package explain

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/screentest"
)

func TestEviction(t *testing.T) {
	screentest.Golden(t, "eviction", strings.Join(Lines(screentest.Eviction(), render.Style{Width: 80}), "\n")+"\n")
}
