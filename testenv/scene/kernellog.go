package scene

import (
	"slices"
	"testing"
)

// ExpectLogAgrees reads the guest's kernel log as a user would afterwards. Each live kill that is still in
// it must have the same victim, and the same scope and cause or "unknown". The log's ring holds some
// dozens of reports, so the oldest kills may be gone, but no kill may be missing after one that is there.
func ExpectLogAgrees(t testing.TB, live []JSON) {
	t.Helper()
	logged := ParseLines(t, Shell(t, "oomwhy tail --from kernel --json 2>/dev/null"))
	compared := 0
	for _, kill := range Select(live, Want{"kind": "oom_kill"}) {
		victim := kill.List("victims")[0]
		at := slices.IndexFunc(logged, func(e JSON) bool { return e.Int("victims.0.pid") == victim.Int("pid") })
		if at < 0 {
			if compared > 0 {
				t.Errorf("the kernel's log has no kill of %s", victim)
			}
			continue
		}
		compared++
		fromLog := logged[at]
		fromLog.Expect(t, Want{"source": "log", "victims.0.comm": victim.Text("comm")})
		// The kernel leaves out the report, which names the cgroup, after ten in five seconds.
		if cgroup := fromLog.Text("victims.0.cgroup"); cgroup != "" && !kill.Matches(Want{"victims.0.cgroup_cut": true}) {
			victim.Expect(t, Want{"cgroup": cgroup})
		}
		for _, field := range []string{"limitation.scope", "diagnosis.cause"} {
			got, want := fromLog.Text(field), kill.Text(field)
			t.Logf("%s (pid %d): %s is %s live and %s in the log", victim.Text("comm"), victim.Int("pid"), field, want, got)
			if got != want && got != "unknown" {
				t.Errorf("the log gives %s %q, and the live event %q\nlog:  %s\nlive: %s", field, got, want, fromLog, kill)
			}
		}
	}
	if compared == 0 {
		t.Errorf("none of %d live events is among the log's %d", len(live), len(logged))
	}
}
