//go:build guest

package incidents

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func mapAndUnmap(touch bool) func() {
	return func() {
		memory, err := unix.Mmap(-1, 0, 64<<10, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err != nil {
			panic(err)
		}
		if touch {
			memory[0] = 1
		}
		_ = unix.Munmap(memory)
	}
}

// quickest is the time of the best of many short batches, since noise only ever adds time.
func quickest(work func()) time.Duration {
	var times []time.Duration
	for range 300 {
		began := time.Now()
		for range 50 {
			work()
		}
		times = append(times, time.Since(began))
	}
	return slices.Min(times)
}

// BenchmarkHooks reports what the daemon's hooks cost a process that does nothing but pass through one, in percent of its time.
func BenchmarkHooks(b *testing.B) {
	runtime.LockOSThread()
	pid, tid := os.Getpid(), unix.Gettid()
	loads := map[string]func(){
		"map": mapAndUnmap(false), "map-and-touch": mapAndUnmap(true),
		// Go handles this signal, and does nothing.
		"signal": func() { _ = unix.Tgkill(pid, tid, unix.SIGWINCH) },
	}
	with, without := map[string][]time.Duration{}, map[string][]time.Duration{}
	measure := func(into map[string][]time.Duration) {
		for name, work := range loads {
			into[name] = append(into[name], quickest(work))
		}
	}
	for b.Loop() {
		measure(without)
		d := scene.StartDaemon(b, "--source=ebpf")
		measure(with)
		d.Stop(syscall.SIGTERM)
	}
	for name := range loads {
		b.Logf("50 times %s took %v without the daemon, and %v with it", name, without[name], with[name])
		b.ReportMetric(100*(float64(slices.Min(with[name]))/float64(slices.Min(without[name]))-1), "%-"+name)
	}
}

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
