//go:build guest

package profile

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// faultingScript does nothing but fault and unmap pages, ten calls deep. It holds the last few, so that a profile has its names.
const faultingScript = `
import collections, mmap
held = collections.deque(maxlen=32)
def fault(depth):
    if depth: return fault(depth - 1)
    held.append(mmap.mmap(-1, 1 << 20, flags=mmap.MAP_PRIVATE))
    held[-1][::4096] = b"x" * 256
while True: fault(10)`

// BenchmarkUnwinder reports the unwinder's start and its memory, and the CPU time that goes to sampling
// an armed Python program, in percent of that program's own. It needs the disk of `guest -runtimes`.
func BenchmarkUnwinder(b *testing.B) {
	// Huge pages would leave it few faults.
	scene.Shell(b, "echo never >/sys/kernel/mm/transparent_hugepage/enabled")
	u := scene.StartUnwinder(b, withCapabilities(unwinderCapabilities))
	d := startProfiling(b, withCapabilities(unitCapabilities), u.Flag)
	resident := func(pid int) float64 {
		return float64(scene.Field(b, fmt.Sprintf("/proc/%d/status", pid), "VmRSS:")) / 1024
	}
	figures := map[string][]float64{"MiB-listener-RSS": {resident(u.PID)}}
	note := func(unit string, value float64) { figures[unit] = append(figures[unit], value) }
	began := time.Now()
	d.AwaitUnwinder()
	worker := u.Worker(b)
	note("s-to-start", time.Since(began).Seconds())
	note("CPU-s-to-start", cpuTime(b, worker)/1e9)

	faulter := scene.NewCgroup(b, "/faulter.service", limits{}).Start("exec chroot /data /usr/bin/python3 -c '" + faultingScript + "'")
	scene.Eventually(b, "the script's names", func() bool {
		client := scene.Start(b, d.ClientCommand("profile", "faulter.service", "--seconds=3", "--json"))
		return client.Wait() == 0 && scene.Share(scene.ParseJSON(b, client.Stdout()), "fault (<string>:") > 50
	})
	client := scene.Start(b, d.ClientCommand("profile", "faulter.service", "--seconds=300"))
	defer client.Stop(syscall.SIGKILL)
	scene.Set(b, "/proc/sys/kernel/bpf_stats_enabled", 1)
	time.Sleep(3 * time.Second)
	times := func() map[string]float64 {
		return map[string]float64{
			"workload": cpuTime(b, faulter.PID), "%-in-daemon": cpuTime(b, d.PID), "%-in-unwinder": cpuTime(b, worker),
			"%-in-BPF": float64(scene.ProgramTime(b, "charging") + scene.ProgramTime(b, "unwinding") + scene.ProgramTime(b, "unmapping")),
		}
	}
	for b.Loop() {
		before := times()
		time.Sleep(5 * time.Second)
		after := times()
		for _, unit := range []string{"%-in-BPF", "%-in-daemon", "%-in-unwinder"} {
			note(unit, 100*(after[unit]-before[unit])/(after["workload"]-before["workload"]))
		}
	}
	note("MiB-RSS", resident(worker))
	note("MiB-with-maps", float64(u.Cgroup.Usage()-scene.Field(b, u.Cgroup.Dir+"/memory.stat", "file"))/scene.MiB)
	note("MiB-peak-RSS", float64(scene.Field(b, fmt.Sprintf("/proc/%d/status", worker), "VmHWM:"))/1024)
	for unit, values := range figures {
		b.Logf("%s: %.1f", unit, values)
		b.ReportMetric(median(values), unit)
	}
}
