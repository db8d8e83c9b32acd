//go:build guest

package job_test

import (
	"os"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// The job is far smaller than exec, and its death frees next to nothing.
func TestExecOutlivesAJobThatFillsTmpfs(t *testing.T) {
	const fill = "dd if=/dev/zero of=/tmp/fill bs=4k count=25000"
	// On a disk, exec's own code is page cache that the job can push out.
	scene.Shell(t, "cp $(which oomwhy) /data/oomwhy; sync")
	t.Cleanup(func() { os.Remove("/data/oomwhy") })
	for _, c := range []struct {
		name, wrapper, command string
		killsGroup             bool
	}{
		{name: "one process", command: fill},
		{name: "several, in a cgroup that is killed whole", command: "sh -c '" + fill + " & " + fill + " seek=25000; sleep 600'", killsGroup: true},
		{name: "without the right to lower its score", wrapper: os.Args[0] + " " + withoutCapSysResource, command: fill},
	} {
		t.Run(c.name, func(t *testing.T) {
			box := scene.NewCgroup(t, "/box", scene.Limits{Limit: 48})
			t.Cleanup(func() { os.Remove("/tmp/fill") })
			if c.killsGroup && scene.Unified() {
				scene.Write(t, box.Dir+"/memory.oom.group", 1)
			}
			scene.DropCaches(t)
			p := start(t, "echo 0 >/proc/self/oom_score_adj; "+from(box)+"exec "+c.wrapper+" /data/oomwhy exec --report "+reportFile+" -- "+c.command)
			expect(t, p, 137, "parent_exhausted")
			report(t).Expect(t, scene.Want{"oom_killed": true, "domain.cgroup": "/box"})
			expectNoCgroups(t)
		})
	}
}
