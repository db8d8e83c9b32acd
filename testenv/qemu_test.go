package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// fakeQEMU runs a script in QEMU's place. $boot counts from 1, and `panic` writes what a kernel would.
const fakeQEMU = `#!/bin/sh
cd "$OOMWHY_CACHE"; echo >>boots; boot=$(wc -l <boots)
panic() { printf 'RIP: 0010:vmpressure+0x5\n%%5000s\nKernel panic - not syncing: Fatal exception\n' '' >run/console.log; exit; }
start() { echo %q; }
end() { echo %q$1; }
%s
`

func TestOnlyAGuestThatPanicsBeforeItsJobBootsAgain(t *testing.T) {
	for script, want := range map[string]struct {
		boots, status int
		out, err      string
	}{
		"start; echo hello; end 3":                    {1, 3, "hello\n", ""},
		"[ $boot = 1 ] && panic; start; end 0":        {2, 0, "", ""},
		"panic":                                       {maxBoots, 0, "", "vmpressure+0x5"},
		"start; printf half; panic":                   {1, 0, "half", "vmpressure+0x5"},
		"(panic); start; end 0":                       {1, 0, "", "kernel panicked"},
		"echo no panic, no status >run/console.log; ": {1, 0, "", "without a status"},
	} {
		dir := t.TempDir()
		t.Setenv("OOMWHY_CACHE", dir)
		t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
		if err := os.WriteFile(filepath.Join(dir, "qemu-system-x86_64"), fmt.Appendf(nil, fakeQEMU, startLine, ExitLine, script), 0o755); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		status, err := Boot{Limit: time.Minute}.Run(t.Context(), &out)
		boots, _ := os.ReadFile(filepath.Join(dir, "boots"))
		if len(boots) != want.boots || status != want.status || out.String() != want.out ||
			(err == nil) != (want.err == "") || !strings.Contains(fmt.Sprint(err), want.err) {
			t.Errorf("%s: %d boots, status %d, output %q and %v; want %+v", script, len(boots), status, &out, err, want)
		}
	}
}
