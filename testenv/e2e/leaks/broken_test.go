//go:build guest

package leaks

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// escapes is as long as the name cache_image, so that it can take its place in a file.
const escapes = "\x1b[2Jbad\u202e\a"

const terabyte = 1 << 40

// writeBroken writes copies of the C program that still run, since the kernel reads none of their sections.
func writeBroken(t *testing.T) (dir string) {
	const sectionsField, namesIndexField, sectionSize, sizeField = 0x28, 0x3e, 64, 32
	whole, err := os.ReadFile(programs + "leak-c")
	if err != nil {
		t.Fatal(err)
	}
	sections := binary.LittleEndian.Uint64(whole[sectionsField:])
	oversized := bytes.Clone(whole)
	names := sections + sectionSize*uint64(binary.LittleEndian.Uint16(whole[namesIndexField:]))
	binary.LittleEndian.PutUint64(oversized[names+sizeField:], terabyte/2)
	dir = t.TempDir()
	for name, content := range map[string][]byte{
		"truncated": whole[:sections-100], "oversized": oversized, "escapes": bytes.ReplaceAll(whole, []byte("cache_image"), []byte(escapes)),
	} {
		if err := os.WriteFile(dir+"/"+name, content, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Truncate(dir+"/oversized", terabyte); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestBrokenBinaries(t *testing.T) {
	d := scene.StartDaemon(t)
	// The shell is the container's first process, so the rest end with it.
	got := leak(t, d, 96, "cd "+writeBroken(t)+"; ./truncated 1.5 & ./oversized 1.5 & ./escapes 1.5 & exec "+programs+"leak-go 2.5")
	for _, frame := range []string{"main.cacheImage", "[2Jbad", "truncated+0x", "oversized+0x"} {
		if scene.Share(got.profile, frame) == 0 {
			t.Errorf("no stack has %q", frame)
		}
	}
	for _, file := range []string{"truncated", "oversized"} {
		if notes := fmt.Sprint(got.profile.Get("profile.notes")); !strings.Contains(notes, file) {
			t.Errorf("no note says why %s has no names: %s", file, notes)
		}
	}
	expectUnharmed(t, d, got.profile)
}

// Node is started without a map of its own, and finds nothing amiss with these.
func TestBrokenPerfMaps(t *testing.T) {
	const file = "/data/tmp/perf-1.map"
	prepareRuntimes(t, "node -e 0")
	d := scene.StartDaemon(t)
	c, id := scene.NewContainer(t, scene.Limits{})
	c.Start(inRuntimes + "node --interpreted-frames-native-stack /app/leak.js 3")
	c.WaitUsage(24)
	for _, m := range []struct{ name, script, want string }{
		{"oversized, with escapes", "truncate -s 100G " + file + "; printf '\\n0 ffffffffffff " + escapes + "\\n' >>" + file, "[2Jbad"},
		{"truncated", "printf '0 ffffffffffff whole\\n0 ffffffffffff cut' >" + file, "whole"},
		{"a pipe", "mkfifo " + file, " 0x"},
	} {
		scene.Shell(t, "rm -f "+file+"; "+m.script)
		profile := scene.ParseJSON(t, d.Client("profile", id, "--seconds", "3", "--json"))
		if scene.Share(profile, m.want) == 0 {
			t.Errorf("%s: no stack has %q in %.4000s", m.name, m.want, profile)
		}
		for _, stack := range profile.List("profile.stacks") {
			expectText(t, fmt.Sprint(stack.Get("frames")))
		}
	}
	c.Remove()
	expectUnharmed(t, d)
}

// expectUnharmed checks that the daemon stayed small, left no child, prints only text and still sees kills.
func expectUnharmed(t *testing.T, d *scene.Daemon, profiles ...scene.JSON) {
	t.Helper()
	for _, profile := range profiles {
		screen := d.Client("explain", fmt.Sprint(profile.Int("seq")))
		t.Logf("\n%s", screen)
		expectText(t, screen+d.Client("explain", fmt.Sprint(profile.Int("profile.kill_seq"))))
	}
	d.WaitEvent(scene.Want{"kind": "oom_kill", "workload.container_id": scene.KillOne(t)})
	expectText(t, d.Stdout()+d.Stderr()+d.Client("tail"))
	scene.ValidateEvents(t, d.Stdout())
	if peak := scene.Field(t, fmt.Sprintf("/proc/%d/status", d.PID), "VmHWM:") >> 10; peak > 64 {
		t.Errorf("the daemon held %d MiB", peak)
	}
	if children := scene.Shell(t, fmt.Sprintf(`grep -l '^PPid:.%d$' /proc/[0-9]*/status 2>/dev/null || true`, d.PID)); children != "" {
		t.Errorf("the daemon has children: %s", children)
	}
}

func expectText(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		t.Errorf("a terminal would act on %.2000q", text)
	}
}
