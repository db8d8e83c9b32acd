//go:build guest

package incidents

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// cpuShare is the part of a core that a process takes over a time, by the scheduler's account of its threads.
func cpuShare(b *testing.B, pid int, over time.Duration) float64 {
	used := func() (total float64) {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, file := range files {
			nanoseconds, _ := strconv.ParseFloat(strings.Fields(scene.Read(b, file))[0], 64)
			total += nanoseconds
		}
		return total
	}
	before := used()
	time.Sleep(over)
	return (used() - before) / float64(over)
}

// BenchmarkIdleJVMs compares two daemons in the same minute, of which one is shown no process and so follows no JVM.
func BenchmarkIdleJVMs(b *testing.B) {
	mountPrograms(b)
	scene.Shell(b, "cp /payload/classes/* /data/app; mkdir -p /run/no-pids; for f in /proc/[a-z]*; do ln -sf $f /run/no-pids; done")
	for i := range 50 {
		c := scene.NewCgroup(b, fmt.Sprintf("/system.slice/idle-%d.service", i), scene.Limits{})
		// Its sampler would wake twenty times a second, which fifty times over is all that an emulator can do.
		p := c.Start(onDisk + "java -XX:+UseSerialGC -Xint -Xmx16m -XX:PerfDataSamplingInterval=5000 -cp /app Errors idle on")
		scene.Eventually(b, "a JVM", func() bool { return p.Stdout() != "" })
	}
	seeing, blind := scene.StartDaemon(b, "--source=ebpf"), scene.StartDaemon(b, "--source=ebpf", "--path.procfs=/run/no-pids")
	time.Sleep(45 * time.Second)
	var with, without float64
	for b.Loop() {
		done := make(chan float64)
		go func() { done <- cpuShare(b, blind.PID, 40*time.Second) }()
		with += cpuShare(b, seeing.PID, 40*time.Second)
		without += <-done
	}
	b.ReportMetric(100*without/float64(b.N), "%-of-a-core-without")
	b.ReportMetric(100*(with/without-1), "%-more-with-50-JVMs")
}
