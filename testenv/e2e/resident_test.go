//go:build guest

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestTheDaemonIsLockedInMemoryOrSaysWhyNot(t *testing.T) {
	const caveat = "can freeze when the node runs short"
	program, err := os.Stat("/bin/oomwhy")
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		wrapper []string
		locked  bool
	}{
		"by hand":                 {nil, true},
		"as in the pod":           {scene.Without("IPC_LOCK"), true},
		"with neither capability": {append(scene.Without("IPC_LOCK"), scene.Without("SYS_RESOURCE")...), false},
	} {
		t.Run(name, func(t *testing.T) {
			d := scene.NewDaemon(t, "--source=fallback")
			d.Wrapper = test.wrapper
			d.Start()
			if warnings := fmt.Sprint(d.Status().Get("warnings")); strings.Contains(warnings, caveat) == test.locked {
				t.Errorf("the warnings are %s", warnings)
			}
			status := fmt.Sprintf("/proc/%d/status", d.PID)
			resident, locked := scene.Field(t, status, "VmRSS:")<<10, scene.Field(t, status, "VmLck:")<<10
			if test.locked && (resident < program.Size()*9/10 || locked < resident) {
				t.Errorf("%d bytes are resident and %d locked, and the program has %d", resident, locked, program.Size())
			}
		})
	}
}
