//go:build guest

package leaks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// This is what a node gives that has no unwinder.
func TestWithoutTheUnwinder(t *testing.T) {
	d := scene.StartDaemon(t)
	t.Run("go", func(t *testing.T) {
		// Go's heap is in huge pages, each of which is one sample, so it needs more memory for as many.
		got := leak(t, d, 160, "exec "+programs+"leak-go 10")
		got.expectThreeToOne(t, "main.cacheImage", "main.keepSession")
		got.expectShown(t, "not who keeps it")
		if strings.Contains(got.screen, "cut short") {
			t.Error("whole stacks are said to be cut short")
		}
	})
	t.Run("c", func(t *testing.T) {
		prepareRuntimes(t, "python3 -V")
		got := leak(t, d, 64, inRuntimes+"/app/leak-c-dynamic 4")
		got.expectThreeToOne(t, "cache_image", "keep_session")
		if strings.Contains(got.screen, "cut short") {
			t.Error("stacks that reach main are said to be cut short")
		}
	})
	t.Run("c without frame pointers", func(t *testing.T) {
		got := leak(t, d, 64, "exec "+programs+"leak-c-frameless 4")
		got.expectThreeToOne(t, "cache_image", "keep_session")
		got.expectShown(t, "[cut short]", "install oomwhy-unwinder", "that was not given back")
	})
	t.Run("node", func(t *testing.T) {
		prepareRuntimes(t, "node -e 0")
		got := leak(t, d, 128, inRuntimes+"node --perf-basic-prof --interpreted-frames-native-stack /app/leak.js 5")
		got.expectThreeToOne(t, "cacheImage", "keepSession")
		got.expectShown(t, "cacheImage (leak.js:6:20) < handleRequest")
	})
	t.Run("python", func(t *testing.T) {
		prepareRuntimes(t, "python3 -c 'import time'")
		got := leak(t, d, 64, inRuntimes+"python3 /app/leak.py 4")
		got.expectShown(t, "Code Its profile has no names")
		got.screen = d.Client("explain", fmt.Sprint(got.profile.Int("seq")))
		got.expectShown(t, "[cut short]", "install oomwhy-unwinder")
	})
}
