//go:build guest

package node

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// A command stands at the start of a line, or between backticks. The plugin's are run by TestChart, and make's need a clone.
var commandInManual = regexp.MustCompile("(?m)^((?:sudo|oomwhy|curl) [^#\n]*)|`(sudo [^`]*)`")

// TestManual pastes each command of the README and of troubleshooting.md, in their order, as a user who has only sudo.
func TestManual(t *testing.T) {
	t.Cleanup(func() {
		scene.Shell(t, `systemctl disable --now oomwhy; systemctl stop oomwhy-unwinder.socket; oomwhy unpin; rm -r /var/lib/oomwhy /usr/local/lib/systemd/system/oomwhy*
			ln -sf /payload/bin/oomwhy /usr/local/bin; systemctl daemon-reload`)
	})
	// The tarball holds what `make install` installs.
	scene.Shell(t, "tar -xf "+tarFile+` -C /usr/local --strip-components 1
		useradd -m newcomer; echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/newcomer
		! systemd-run --wait --unit early -p MemoryMax=32M oomwhy balloon 128M; dmesg >/home/newcomer/kern.log`)
	// The guest has had no boot before this one.
	fill := strings.NewReplacer("NAME", "api", "POD", "api", "NUMBER", "1", "FILE", "kern.log", "-b -1", "-b 0")
	var done []string
	for _, match := range commandInManual.FindAllStringSubmatch(scene.Read(t, "/payload/README.md")+"\n"+scene.Read(t, "/payload/troubleshooting.md"), -1) {
		command := fill.Replace(strings.TrimSpace(match[1] + match[2]))
		if slices.Contains(done, command) && command != "sudo oomwhy explain" {
			continue
		}
		done = append(done, command)
		paste(t, command)
		if strings.Contains(command, "systemctl enable") {
			runAsUnit(t, "api", "-p MemoryMax=64M -p OOMPolicy=continue sh -c 'oomwhy balloon 256M; exec oomwhy balloon 50M --step 64K --interval 200ms --hold 1h'")
			awaitEvents(t, 1, killOfUnit("api"))
		}
	}
	if len(done) < 20 {
		t.Errorf("only these commands were found: %q", done)
	}
}

func paste(t *testing.T, command string) {
	want, patience := 0, "60"
	switch {
	case strings.Contains(command, " balloon "):
		want = 137
	case strings.Contains(command, " -f"):
		// It follows until it is stopped, and this is the status of timeout.
		want, patience = 124, "5"
	}
	p := scene.Start(t, exec.Command("timeout", patience, "runuser", "-l", "newcomer", "-c", "set -o pipefail; "+command, "-s", "/bin/bash"))
	status, out := p.Wait(), p.Stdout()+p.Stderr()
	t.Logf("$ %s\n%.2500s", command, out)
	if status != want || out == "" {
		t.Errorf("%s ended with %d after %d bytes, want %d", command, status, len(out), want)
	}
}
