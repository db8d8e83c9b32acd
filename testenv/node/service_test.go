//go:build guest

package node

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// recordedExposure is the score of `systemd-analyze security` in docs/install.md.
const recordedExposure = 3.4

func serviceProperty(t *testing.T, name string) string {
	t.Helper()
	return strings.TrimSpace(scene.Shell(t, "systemctl show --value oomwhy -p "+name))
}

func TestService(t *testing.T) {
	installDeb(t)

	t.Run("eBPF", func(t *testing.T) {
		expectAllOnEBPF(t, daemonStatus(t))
		if score := scene.Read(t, "/proc/"+serviceProperty(t, "MainPID")+"/oom_score_adj"); score != "-1000" {
			t.Errorf("oom_score_adj is %s", score)
		}
		overflowUnit(t, "first")
		awaitEvents(t, 1, killOfUnit("first"))[0].Expect(t, scene.Want{"source": "ebpf", "memory.split_read": "at_kill"})
		scene.Eventually(t, "the kill at warning priority, as JSON", func() bool {
			return strings.Contains("\n"+scene.Shell(t, "journalctl -o cat -u oomwhy -p warning..warning"), "\n"+`{"schema":`)
		})
		if complaints := scene.Shell(t, `journalctl -o cat _SYSTEMD_INVOCATION_ID=`+serviceProperty(t, "InvocationID")+
			` | grep -E '"level":"(warn|error)"' || true`); complaints != "" {
			t.Errorf("the daemon complained:\n%s", complaints)
		}
	})

	t.Run("kill while stopped", func(t *testing.T) {
		scene.Shell(t, "systemctl stop oomwhy")
		overflowUnit(t, "unwatched")
		scene.Shell(t, "systemctl start oomwhy")
		awaitEvents(t, 1, killOfUnit("unwatched"))[0].Expect(t, scene.Want{"source": "ebpf", "limitation.reason": "limit_exceeded"})
	})

	t.Run("fallback", func(t *testing.T) {
		restartWith(t, "--source fallback")
		for _, signal := range []string{"oom_kill", "pressure"} {
			expectSource(t, daemonStatus(t), signal, scene.Want{"source": "fallback", "up": true})
		}
		runAsUnit(t, "limited", "-p MemoryMax=64M sleep 1d")
		counted := scene.Want{"workload.unit": "limited.service", "pressure.low": 0, "pressure.source": "eventfd"}
		if scene.Unified() {
			counted["pressure.source"] = "psi"
		}
		scene.Eventually(t, fmt.Sprint("a workload with ", counted), func() bool {
			return len(scene.Select(daemonStatus(t).List("workloads"), counted)) == 1
		})
		overflowUnit(t, "unprobed")
		// Only the kernel log has the victim's name.
		awaitEvents(t, 1, killOfUnit("unprobed"))[0].Expect(t, scene.Want{
			"source": "fallback", "limitation.reason": "limit_exceeded", "victims.0.comm": "dd",
		})

		// The programs that were pinned before must not tell of that kill again.
		restartWith(t, "")
		overflowUnit(t, "probed")
		awaitEvents(t, 1, killOfUnit("probed"))
		if kills := recorded(t, killOfUnit("unprobed")); len(kills) != 1 {
			t.Errorf("one kill gave %d events", len(kills))
		}
	})

	t.Run("socket group", func(t *testing.T) {
		restartWith(t, "--socket-group adm")
		scene.Shell(t, "setpriv --reuid nobody --regid adm --clear-groups oomwhy status")
		if exec.Command("setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups", "oomwhy", "status").Run() == nil {
			t.Error("a user outside the group got the status")
		}
	})

	t.Run("kprobe", testKprobeUnderTheUnit)

	// Such a systemd skips the two names, which leaves the unit without those capabilities.
	t.Run("a systemd that does not know CAP_BPF", func(t *testing.T) {
		const skipped = "CapabilityBoundingSet=~CAP_BPF CAP_PERFMON"
		for settings, source := range map[string]string{skipped: "fallback", skipped + "\nCapabilityBoundingSet=CAP_SYS_ADMIN": "ebpf"} {
			t.Run(source, func(t *testing.T) {
				scene.Shell(t, "systemctl stop oomwhy; oomwhy unpin")
				overrideUnit(t, settings)
				restartWith(t, "")
				overflowUnit(t, "old-"+source)
				awaitEvents(t, 1, killOfUnit("old-"+source))[0].Expect(t, scene.Want{"source": source})
			})
		}
	})

	t.Run("watchdog", func(t *testing.T) {
		overrideUnit(t, "WatchdogSec=10")
		restartWith(t, "")
		pid, feeds := serviceProperty(t, "MainPID"), map[string]bool{}
		scene.Eventually(t, "the watchdog to be fed twice", func() bool {
			feeds[serviceProperty(t, "WatchdogTimestampMonotonic")] = true
			return len(feeds) > 2
		})
		if now := serviceProperty(t, "MainPID"); now != pid {
			t.Errorf("the daemon was restarted: pid %s, then %s", pid, now)
		}
	})

	t.Run("exposure", func(t *testing.T) {
		if problems := scene.Shell(t, "systemd-analyze verify --man=no oomwhy.service"); problems != "" {
			t.Error(problems)
		}
		report := scene.Shell(t, "systemd-analyze security --no-pager oomwhy | grep -E '[0-9][.][0-9]' | tr -s ' '")
		t.Log(report)
		match := regexp.MustCompile(`Overall exposure level for oomwhy.service: ([\d.]+)`).FindStringSubmatch(report)
		if match == nil {
			t.Fatal("no score")
		}
		if score, err := strconv.ParseFloat(match[1], 64); err != nil || score > recordedExposure {
			t.Errorf("the exposure is %s, and docs/install.md says %v", match[1], recordedExposure)
		}
	})
}

// Debian's perf_event_paranoid of 3 keeps perf_event_open, and so kprobes, for CAP_SYS_ADMIN.
func testKprobeUnderTheUnit(t *testing.T) {
	const paranoid, options = "/proc/sys/kernel/perf_event_paranoid", "--ebpf.attach kprobe"
	onKprobes := scene.Want{"source": "ebpf", "up": true, "detail": "kprobe"}

	scene.Set(t, paranoid, 3)
	restartWith(t, options)
	expectSource(t, daemonStatus(t), "oom_kill", scene.Want{"source": "fallback", "up": true})

	scene.Write(t, paranoid, 2)
	restartWith(t, options)
	expectSource(t, daemonStatus(t), "oom_kill", onKprobes)
	overflowUnit(t, "kprobed")
	awaitEvents(t, 1, killOfUnit("kprobed"))[0].Expect(t, scene.Want{"source": "ebpf"})

	scene.Shell(t, "systemctl stop oomwhy; oomwhy unpin")
	scene.Write(t, paranoid, 3)
	overrideUnit(t, "CapabilityBoundingSet=CAP_SYS_ADMIN")
	restartWith(t, options)
	expectSource(t, daemonStatus(t), "oom_kill", onKprobes)
}

// overrideUnit adds a setting to the unit until the test ends.
func overrideUnit(t *testing.T, setting string) {
	t.Helper()
	const dir = "/run/systemd/system/oomwhy.service.d"
	t.Cleanup(func() { scene.Shell(t, "rm -r "+dir+"; systemctl daemon-reload") })
	scene.Shell(t, fmt.Sprintf(`mkdir %s; printf '[Service]\n%%s\n' '%s' >%[1]s/test.conf; systemctl daemon-reload`, dir, setting))
}
