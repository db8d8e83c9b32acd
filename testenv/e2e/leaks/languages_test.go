//go:build guest

package leaks

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// The screens that this logs are those of docs/profiles.md.
func TestLanguages(t *testing.T) {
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
		got.expectShown(t, "[cut short]", "-fno-omit-frame-pointer")
		if strings.Contains(got.screen, "Java") {
			t.Error("a C program is given advice for Java")
		}
	})
	t.Run("node", func(t *testing.T) {
		prepareRuntimes(t, "node -e 0")
		got := leak(t, d, 128, inRuntimes+"node --perf-basic-prof --interpreted-frames-native-stack /app/leak.js 5")
		got.expectThreeToOne(t, "cacheImage", "keepSession")
		got.expectShown(t, "cacheImage (leak.js:6:20) < handleRequest")
	})
	t.Run("python", func(t *testing.T) {
		prepareRuntimes(t, "python3 -c 'import time'")
		leak(t, d, 64, inRuntimes+"python3 -X perf /app/leak.py 4").expectShown(t, "[cut short]", "run with -X perf and built with frame pointers")
	})
}
