package daemon

import (
	"strings"
	"testing"
)

func TestAFailureNamesTheFlagThatMendsIt(t *testing.T) {
	empty := t.TempDir()
	for dir, flag := range map[string]string{"": "--path.procfs", empty: "--path.cgroupfs"} {
		if _, err := openCgroups(dir, empty); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%q: got %v, want it to name %s", dir, err, flag)
		}
	}
}
