//go:build guest

package diagnosis

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// forkAndExec returns the CPU time of a workload that does nothing else.
func forkAndExec(b *testing.B) time.Duration {
	c, _ := scene.NewContainer(b, limits{})
	cmd := exec.Command("sh", "-ec", `echo 0 >"$0/cgroup.procs"; for i in $(seq 200); do /bin/true -c -O2 -o main.o main.c; done`, c.Dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// quickest is the best of a few runs, since noise only ever adds time.
func quickest(b *testing.B) time.Duration {
	return slices.Min([]time.Duration{forkAndExec(b), forkAndExec(b), forkAndExec(b)})
}

// BenchmarkForkAndExec reports what the hooks cost such a workload, in percent of
// its CPU time. The kernel's account leaves out the way into each program. The
// comparison with no daemon leaves out nothing, and is much noisier.
func BenchmarkForkAndExec(b *testing.B) {
	without := quickest(b)
	scene.StartDaemon(b, "--source=ebpf")
	with := quickest(b)

	scene.Set(b, "/proc/sys/kernel/bpf_stats_enabled", 1)
	before := scene.ProgramTime(b, "")
	var workload time.Duration
	for b.Loop() {
		workload += forkAndExec(b)
	}
	b.ReportMetric(100*float64(scene.ProgramTime(b, "")-before)/float64(workload), "%-in-BPF")
	b.ReportMetric(100*float64(with-without)/float64(without), "%-over-no-daemon")
}
