//go:build guest

package profile

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// faultPages does nothing else. With a control it also reads fresh pages, which faults and is charged
// nothing, and prints how long each round of writing took relative to that. The host's changing speed then cancels out.
func faultPages(control bool) error {
	memory, err := unix.Mmap(-1, 0, 8*scene.MiB, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	// A kernel without huge pages refuses this, and needs no telling.
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE)
	round := func(touch func(*byte)) float64 {
		start := time.Now()
		for i := 0; i < len(memory); i += 4096 {
			touch(&memory[i])
		}
		took := time.Since(start).Seconds()
		err = errors.Join(err, unix.Madvise(memory, unix.MADV_DONTNEED))
		return took
	}
	for err == nil {
		writing := round(func(b *byte) { *b = 1 })
		if control {
			fmt.Println(writing / round(func(b *byte) { lastRead = *b }))
		}
	}
	return fmt.Errorf("after reading %d: %w", lastRead, err)
}

// lastRead keeps the compiler from dropping the reads.
var lastRead byte

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// pace is the median round of two seconds. It first lets the rate of sampling settle.
func pace(faulter *scene.Process) float64 {
	time.Sleep(time.Second)
	before := len(faulter.Stdout())
	time.Sleep(2 * time.Second)
	var rounds []float64
	for word := range strings.FieldsSeq(faulter.Stdout()[before:]) {
		round, _ := strconv.ParseFloat(word, 64)
		rounds = append(rounds, round)
	}
	return median(rounds)
}

// cpuTime is the scheduler's account of all of a process's threads.
func cpuTime(b *testing.B, pid int) float64 {
	nanoseconds, err := strconv.ParseFloat(strings.TrimSpace(scene.Shell(b, fmt.Sprintf(`cat /proc/%d/task/*/schedstat | awk '{n += $1} END {printf "%%.0f", n}'`, pid))), 64)
	if err != nil {
		b.Fatal(err)
	}
	return nanoseconds
}

// BenchmarkCost reports what sampling costs a workload that only faults pages, when it is armed
// and when its neighbour is, in percent of its time. The kernel's account leaves out the way into the program.
// The comparison with the seconds in between leaves out nothing, and is noisier: its noise is that of two sets of unarmed seconds.
func BenchmarkCost(b *testing.B) {
	d := startProfiling(b, nil)
	unarmedLinks := links(b, d)
	scene.NewCgroup(b, "/idle.service", limits{}).Start("exec sleep 9999")
	faulting := scene.NewCgroup(b, "/faulter.service", limits{})
	faulter := faulting.Start("exec " + os.Args[0] + " fault-pages control")
	scene.Eventually(b, "a first round", func() bool { return faulter.Stdout() != "" })
	whileArmed := func(name string, measure func()) {
		client := scene.Start(b, d.ClientCommand("profile", name, "--seconds=300"))
		scene.Eventually(b, "the hook", func() bool { return links(b, d) > unarmedLinks })
		measure()
		client.Stop(syscall.SIGKILL)
		scene.Eventually(b, "the hook to be detached", func() bool { return links(b, d) == unarmedLinks })
	}
	roles := map[string]string{"armed": "faulter.service", "neighbour": "idle.service"}
	changes := map[string][]float64{}
	before := pace(faulter)
	for b.Loop() {
		during := map[string]float64{}
		for role, name := range roles {
			whileArmed(name, func() { during[role] = pace(faulter) })
		}
		after := pace(faulter)
		for role := range roles {
			changes[role] = append(changes[role], 100*(2*during[role]/(before+after)-1))
		}
		changes["noise"] = append(changes["noise"], 100*max(after/before-1, before/after-1))
		before = after
	}
	for role, percents := range changes {
		b.Logf("%s: %.1f", role, percents)
		b.ReportMetric(median(percents), "%-"+role)
	}

	faulter.Stop(syscall.SIGKILL)
	faulter = faulting.Start("exec " + os.Args[0] + " fault-pages")
	faulting.WaitUsage(6)
	scene.Set(b, "/proc/sys/kernel/bpf_stats_enabled", 1)
	inBPF := func(role string) {
		time.Sleep(time.Second)
		programs, workload, daemon := scene.ProgramTime(b, "charging"), cpuTime(b, faulter.PID), cpuTime(b, d.PID)
		time.Sleep(5 * time.Second)
		workload = cpuTime(b, faulter.PID) - workload
		b.ReportMetric(100*float64(scene.ProgramTime(b, "charging")-programs)/workload, "%-"+role+"-in-BPF")
		b.ReportMetric(100*(cpuTime(b, d.PID)-daemon)/workload, "%-"+role+"-in-daemon")
	}
	inBPF("unarmed")
	for role, name := range roles {
		whileArmed(name, func() { inBPF(role) })
	}
}

// BenchmarkResident reports by how much a kill's profile leaves the daemon larger than the same kill does without one.
func BenchmarkResident(b *testing.B) {
	// The daemon without profiles is what the other is compared with.
	with, without := startProfiling(b, nil), scene.StartDaemon(b, "--profile=false")
	unarmedLinks := links(b, with)
	resident := func(d *scene.Daemon) float64 {
		return float64(scene.Field(b, fmt.Sprintf("/proc/%d/status", d.PID), "VmRSS:"))
	}
	withBefore, withoutBefore := resident(with), resident(without)
	for b.Loop() {
		c, _ := scene.NewContainer(b, limits{Limit: 96})
		c.Start("exec /payload/leaks/leak-go 8").WaitKilled()
		c.Remove()
		profileOfKill(b, with, c)
		scene.Eventually(b, "the hook to be detached", func() bool { return links(b, with) == unarmedLinks })
	}
	// The daemon gives back its garbage just after it detaches.
	time.Sleep(2 * time.Second)
	b.ReportMetric(withBefore-withoutBefore, "KiB-for-being-on")
	b.ReportMetric(resident(with)-withBefore, "KiB-grown")
	b.ReportMetric(resident(without)-withoutBefore, "KiB-grown-without")
}
