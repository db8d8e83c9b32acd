//go:build guest

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestAKillIsAWarningOnlyInSystemdsJournal(t *testing.T) {
	// systemd names the journal's stream by its device and inode. The other daemon has only inherited the variable.
	journalled, redirected := scene.NewDaemon(t), scene.NewDaemon(t)
	journalled.Wrapper = []string{"sh", "-c", `JOURNAL_STREAM=$(stat -L -c %d:%i /proc/$$/fd/1) exec "$@"`, "sh"}
	redirected.Wrapper = []string{"sh", "-c", `JOURNAL_STREAM=$(stat -L -c %d:%i /proc/$$/fd/2) exec "$@"`, "sh"}
	journalled.Launch()
	redirected.Start()
	journalled.WaitReady()
	scene.KillOne(t)
	for d, prefix := range map[*scene.Daemon]string{journalled: `<4>{"schema"`, redirected: `{"schema"`} {
		scene.Eventually(t, "the kill on stdout", func() bool { return strings.Contains(d.Stdout(), `"kind":"oom_kill"`) })
		d.Stop(syscall.SIGTERM)
		for line := range strings.Lines(d.Stdout()) {
			if strings.Contains(line, `"kind":"oom_kill"`) && !strings.HasPrefix(line, prefix) {
				t.Errorf("the kill does not start with %s: %s", prefix, line)
			}
		}
	}
}
