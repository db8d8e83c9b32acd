package main

import (
	"os/exec"
	"strings"
	"testing"
)

// The plugin is built for macOS and Windows too, which takes too long to try in every test run.
func TestNothingThatOnlyLinuxHasIsImported(t *testing.T) {
	list := exec.Command("go", "list", "-deps", ".")
	list.Env = append(list.Environ(), "GOOS=windows")
	imported, err := list.Output()
	if err != nil || strings.Contains(string(imported), "x/sys/unix\n") || strings.Contains(string(imported), "oomwhy/internal/proc\n") {
		t.Errorf("%v; for Windows it imports:\n%s", err, imported)
	}
}
