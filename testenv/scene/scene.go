// Package scene arranges cgroups, processes and daemons inside a guest.
package scene

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// MiB is a size.
const MiB = 1 << 20

// Patience is how long a condition may take. Emulation is slow and uneven.
const Patience = 60 * time.Second

// RequireGuest ends the program unless it runs in one of testenv's guests.
func RequireGuest() {
	cmdline, _ := os.ReadFile("/proc/cmdline")
	if !strings.Contains(string(cmdline), "oomwhy.guest") {
		fmt.Fprintln(os.Stderr, "this changes cgroups and runs out of memory, so it runs only in a guest: use `make test`")
		os.Exit(2)
	}
}

// Unified says whether the guest's memory controller is on cgroup v2.
func Unified() bool {
	_, err := os.Stat("/sys/fs/cgroup/cgroup.controllers")
	return err == nil
}

// Eventually waits for a condition, and fails the test if it does not come.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Within(t, Patience, what, holds)
}

// Within is Eventually for work that is long by its size.
func Within(t testing.TB, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", limit, what)
		}
	}
}

// Shell runs a script and returns its output. The test fails if the script does.
func Shell(t testing.TB, script string) string {
	t.Helper()
	out, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// Write writes a file such as a cgroup's or a sysctl.
func Write(t testing.TB, path string, value any) {
	t.Helper()
	if err := os.WriteFile(path, fmt.Append(nil, value), 0o644); err != nil {
		t.Fatal(err)
	}
}

// Set writes a file, and puts its content back when the test ends.
func Set(t testing.TB, path string, value any) {
	t.Helper()
	before := Read(t, path)
	Write(t, path, value)
	t.Cleanup(func() { Write(t, path, before) })
}

// Read returns a file's content without the final newline.
func Read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// Field returns the number after a key in a file such as /proc/vmstat.
func Field(t testing.TB, path, key string) int64 {
	t.Helper()
	for line := range strings.Lines(Read(t, path)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == key {
			if n, err := strconv.ParseInt(words[1], 10, 64); err == nil {
				return n
			}
		}
	}
	t.Fatalf("no number for %s in %s", key, path)
	return 0
}

// KernelKills is the kernel's own count of OOM kills.
func KernelKills(t testing.TB) int64 {
	t.Helper()
	return Field(t, "/proc/vmstat", "oom_kill")
}

// DropCaches makes the next read of a file on /data come from the disk.
func DropCaches(t testing.TB) {
	t.Helper()
	Shell(t, "sync; echo 1 >/proc/sys/vm/drop_caches")
}

// GapTime is how long the daemon can take to report a gap. A test that shows there is none waits that long.
const GapTime = 9 * time.Second
