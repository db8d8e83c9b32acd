//go:build guest

// Package kernels tests what differs among the kernels that people run. testenv/suites.mk gives each test its machines.
package kernels

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

type want = scene.Want

func TestMain(m *testing.M) {
	runWorkload()
	scene.Main(m)
}

func start(t *testing.T, wrapper []string, flags ...string) *scene.Daemon {
	d := scene.NewDaemon(t, flags...)
	d.Wrapper = wrapper
	d.Start()
	return d
}

func doctor(t *testing.T, wrapper []string) string {
	command := slices.Concat(wrapper, []string{"oomwhy", "doctor"})
	p := scene.Start(t, exec.Command(command[0], command[1:]...))
	if status := p.Wait(); status != 0 {
		t.Errorf("doctor ended with %d: %s", status, p.Stderr())
	}
	return p.Stdout()
}

func expectWords(t *testing.T, screen string, words ...string) {
	t.Helper()
	t.Log("\n" + screen)
	for _, word := range words {
		if !strings.Contains(screen, word) {
			t.Errorf("that screen lacks %q", word)
		}
	}
}

// killWithEveryKind has a cgroup die at its limit with a heap, shared memory and the kernel's memory. It grows slowly, so that the kernel has added them up.
func killWithEveryKind(t *testing.T) want {
	c, id := scene.NewContainer(t, scene.Limits{Limit: 32})
	c.Start("head -c 4m /dev/zero >" + t.TempDir() + "/shared; exec oomwhy balloon 99M --step 4M --interval 400ms").WaitKilled()
	return want{"kind": "oom_kill", "workload.container_id": id}
}

// withHiddenAddresses returns a daemon that started before the kernel hid its addresses, and one that started after.
func withHiddenAddresses(t *testing.T, flags ...string) (before, after *scene.Daemon) {
	before = start(t, nil, "--source=ebpf")
	scene.Set(t, "/proc/sys/kernel/kptr_restrict", 2)
	return before, start(t, nil, append(flags, "--source=ebpf")...)
}

// countsPageTables asks the kernel's own file. Debian's 6.18 has 0 there for every cgroup.
func countsPageTables(t *testing.T) bool {
	c, _ := scene.NewContainer(t, scene.Limits{})
	c.Start("exec " + scene.Balloon(16))
	scene.Eventually(t, "the statistics", func() bool { return scene.Field(t, c.Dir+"/memory.stat", "anon") >= 16*scene.MiB })
	return scene.Field(t, c.Dir+"/memory.stat", "pagetables") > 0
}

func TestHiddenAddressesKeepTheSplit(t *testing.T) {
	before, after := withHiddenAddresses(t)
	kill := killWithEveryKind(t)
	fromTable := before.WaitEvent(kill)
	fromTable.Expect(t, want{"memory.split_read": "at_kill", "memory.shmem_bytes": scene.Between{3 * scene.MiB, 5 * scene.MiB}})
	same := want{"memory.split_read": "at_kill"}
	kinds := []string{"anon", "file", "shmem", "kernel", "slab"}
	if countsPageTables(t) {
		kinds = append(kinds, "page_table")
	}
	for _, kind := range kinds {
		field := "memory." + kind + "_bytes"
		same[field] = fromTable.Int(field)
		if fromTable.Int(field) == 0 {
			t.Errorf("not as arranged: no %s in %s", field, fromTable)
		}
	}
	after.WaitEvent(kill).Expect(t, same)
	if status := after.Client("status"); strings.Contains(status, "Warning") {
		t.Errorf("the status is\n%s", status)
	}
}

// This is for a kernel whose statistics are in no order that oomwhy knows.
func TestHiddenAddressesAreNamedWhereTheSplitIsLost(t *testing.T) {
	_, d := withHiddenAddresses(t, "--pin-dir=/sys/fs/bpf/oomwhy")
	expectWords(t, d.Client("status"), "not at it", "kernel.kptr_restrict=1")
	expectWords(t, doctor(t, nil), "FAIL split at the kill", "kernel.kptr_restrict=1")
	kill := d.WaitEvent(killWithEveryKind(t))
	if kill.Expect(t, want{"limitation.certainty": "observed"}); kill.Text("memory.split_read") == "at_kill" {
		t.Errorf("the split is said to be from the kill: %s", kill)
	}

	// The advice works, though the programs without the split are still pinned.
	d.Stop(syscall.SIGTERM)
	scene.Write(t, "/proc/sys/kernel/kptr_restrict", 1)
	d.Start()
	d.WaitEvent(killWithEveryKind(t)).Expect(t, want{"memory.split_read": "at_kill"})
}

func TestAModuleWithBadBTF(t *testing.T) {
	dir := t.TempDir()
	scene.Shell(t, "cp /sys/kernel/btf/vmlinux "+dir+"; echo no types >"+dir+"/vendor_driver")
	d := start(t, scene.After("mount --bind "+dir+" /sys/kernel/btf"), "--source=ebpf")
	d.WaitEvent(want{"workload.container_id": scene.KillOne(t)}).Expect(t, want{"limitation.certainty": "observed"})
}

// This needs arm64 before Linux 6.4.
func TestWithoutFentry(t *testing.T) {
	settings := []string{"CapabilityBoundingSet=CAP_SYS_ADMIN", "sysAdmin=true"}
	shipped, mended := start(t, scene.Without("SYS_ADMIN")), start(t, nil)
	shipped.SourceOf("oom_kill").Expect(t, want{"up": true, "detail": "tracepoint"})
	mended.SourceOf("oom_kill").Expect(t, want{"up": true, "detail": "kprobe"})
	expectWords(t, shipped.Client("status"), settings...)
	expectWords(t, doctor(t, nil), append(settings, "FAIL shipped unit and pod")...)
	expectWords(t, doctor(t, scene.Without("SYS_ADMIN")), append(settings, "verdicts are inferred")...)
	if status := mended.Client("status"); strings.Contains(status, "CAP_SYS_ADMIN") {
		t.Errorf("with the capability, the status is\n%s", status)
	}
	kill := killWithEveryKind(t)
	shipped.WaitEvent(kill).Expect(t, want{"limitation.reason": "limit_exceeded", "limitation.certainty": "inferred"})
	mended.WaitEvent(kill).Expect(t, want{"limitation.reason": "limit_exceeded", "limitation.certainty": "observed"})
}

// This needs PREEMPT_RT and cgroup v1.
func TestARealTimeKernel(t *testing.T) {
	ebpf, fallback := start(t, nil), start(t, nil, "--source=fallback")
	kill := killWithEveryKind(t)
	ebpf.WaitEvent(kill).Expect(t, want{"limitation.reason": "limit_exceeded", "limitation.certainty": "observed"})
	fallback.WaitEvent(kill).Expect(t, want{"limitation.reason": "limit_exceeded", "victims.0.comm": "oomwhy"})
	ebpf.SourceOf("pressure").Expect(t, want{"up": true})
	fallback.SourceOf("pressure").Expect(t, want{"up": false})
	expectWords(t, fallback.Client("status"), "polling", "PREEMPT_RT")
}
