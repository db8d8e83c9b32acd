//go:build guest

// Package refused tests hosts that refuse eBPF. TestLockdown needs a guest booted
// with lockdown=confidentiality, and the others one with psi=0.
package refused

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

type want = scene.Want

func TestMain(m *testing.M) { scene.Main(m) }

const hideBTF = "mount -t tmpfs tmpfs /sys/kernel/btf"

func wrapped(t *testing.T, wrapper []string, args ...string) *scene.Process {
	command := slices.Concat(wrapper, []string{"oomwhy"}, args)
	return scene.Start(t, exec.Command(command[0], command[1:]...))
}

// expectFallback starts a daemon with no flag about its source. It must name the
// cause, as doctor must in one of its checks, and report a kill.
func expectFallback(t *testing.T, wrapper []string, check, cause string) *scene.Daemon {
	d := scene.NewDaemon(t)
	d.Wrapper = wrapper
	d.Start()
	kills := d.SourceOf("oom_kill")
	if kills.Expect(t, want{"source": "fallback", "up": true}); !strings.Contains(kills.Text("cause"), cause) {
		t.Errorf("no %q in %s", cause, kills)
	}
	scene.Eventually(t, "the cause in the log", func() bool { return strings.Contains(d.Stderr(), cause) })
	expectKill(t, d)

	doctor := wrapped(t, wrapper, "doctor", "--json")
	status := doctor.Wait()
	report := scene.ParseJSON(t, doctor.Stdout())
	report.Expect(t, want{"kills_visible": true, "source": "fallback"})
	if failed := scene.Select(report.List("checks"), want{"name": check, "ok": false}); status != 0 || len(failed) != 1 || !strings.Contains(failed[0].Text("problem"), cause) {
		t.Errorf("doctor ended with %d, and %q does not fail with %q in %s", status, check, cause, report)
	}

	strict := scene.NewDaemon(t, "--source=ebpf")
	strict.Wrapper = wrapper
	if strict.Launch(); strict.Wait() != 1 || !strings.Contains(strict.Stderr(), cause) {
		t.Errorf("--source=ebpf ended with %d: %s", strict.Wait(), strict.Stderr())
	}
	return d
}

func expectKill(t *testing.T, d *scene.Daemon) {
	c, id := scene.NewContainer(t, scene.Limits{Limit: 32})
	c.Start("exec oomwhy balloon 99M").WaitKilled()
	d.WaitEvent(want{"kind": "oom_kill", "workload.container_id": id}).Expect(t, want{"workload.cgroup": c.Path, "domain.cgroup": c.Path, "limitation.reason": "limit_exceeded"})
	d.Workload(c.Path).Expect(t, want{"oom_events": 1, "memory.limit_bytes": 32 * scene.MiB})
}

func TestLockdown(t *testing.T) {
	expectFallback(t, nil, "lockdown", "lockdown=confidentiality")
}

func TestEPERMWithPSIOff(t *testing.T) {
	d := expectFallback(t, scene.DenyBPF(), "eBPF", "EPERM")
	d.SourceOf("pressure").Expect(t, want{"source": "fallback", "up": true})
	if status := d.Client("status"); scene.Unified() && !strings.Contains(status, "psi=1") {
		t.Errorf("no word of PSI in\n%s", status)
	}
}

func TestBTFHidden(t *testing.T) { expectFallback(t, scene.After(hideBTF), "BTF", "no BTF") }

func TestReadOnlyCgroupMount(t *testing.T) {
	readOnly := hideBTF + "; mount -o remount,bind,ro " + scene.MemoryRoot()
	d := expectFallback(t, scene.After(readOnly), "BTF", "no BTF")
	if status := d.Client("status"); !scene.Unified() && (!strings.Contains(status, "read-only") || !strings.Contains(status, "polling")) {
		t.Errorf("no word of polling a read-only mount in\n%s", status)
	}
	d.SourceOf("pressure").Expect(t, want{"up": scene.Unified()})

	blind := scene.NewDaemon(t)
	blind.Wrapper = scene.After(readOnly + "; mount --bind /dev/null /dev/kmsg")
	blind.Start()
	expectKill(t, blind)
}

func TestPrivateCgroupNamespace(t *testing.T) {
	home := scene.NewCgroup(t, "/monitoring/oomwhy", scene.Limits{})
	// As in a container: its own part of the tree at the usual place, and the host's elsewhere.
	mounts := "mkdir -p /tmp/host; mount --bind " + scene.MemoryRoot() + " /tmp/host; " + scene.MountOwnCgroups()
	for _, source := range []string{"ebpf", "fallback"} {
		t.Run(source, func(t *testing.T) {
			d := scene.NewDaemon(t, "--source", source)
			d.Wrapper = append(scene.InCgroupNamespace(home), scene.After(mounts)...)
			d.Start()
			d.Workload(home.Path).Expect(t, want{"memory.usage_bytes": scene.Between{scene.MiB, 200 * scene.MiB}})
			expectKill(t, d)
		})
	}
}

func TestDoctorFailsWithoutCgroups(t *testing.T) {
	wrapper := scene.After("mount -t tmpfs tmpfs /sys/fs/cgroup")
	for _, command := range []string{"doctor", "run"} {
		p := wrapped(t, wrapper, command)
		if status := p.Wait(); status != 1 || !strings.Contains(p.Stdout()+p.Stderr(), "--path.cgroupfs") {
			t.Errorf("%s ended with %d:\n%s%s", command, status, p.Stdout(), p.Stderr())
		}
	}
}

func TestLoopbackDown(t *testing.T) {
	d := scene.NewDaemon(t)
	d.Wrapper = []string{"unshare", "-n"}
	d.Start()
	expectKill(t, d)
}
