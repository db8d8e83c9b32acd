//go:build guest

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const stormSize = 200

// storm has that many containers killed and removed, as fast as can be or with a pause between.
func storm(t *testing.T, kills int, pause time.Duration) {
	command := scene.Storm()
	ids, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	containers := newContainers(t, kills)
	p := scene.Start(t, command)
	for _, id := range containers {
		fmt.Fprintln(ids, id)
		time.Sleep(pause)
	}
	ids.Close()
	if status := p.Wait(); status != 0 {
		t.Fatalf("the storm ended with %d", status)
	}
}

func benchKills(t *testing.T, results *table) {
	f := figures{}
	for run := range *runs {
		// They take turns, since two that wake together on two CPUs delay each other.
		for _, name := range []string{today, released} {
			t.Run(fmt.Sprint("latency ", name, " ", run), func(t *testing.T) { measureLatency(t, f, name) })
		}
	}
	latency := func(name string) string {
		return fmt.Sprintf("%.1f and %.1f ms", f.median(name), f.median(name+" p99"))
	}
	toPeer := func(name string) float64 { return f.median(name) / f.median("oomkill beside "+name) }
	results.add("From the kill to the line on stdout, median and p99",
		fmt.Sprintf("%s (%.1f× the peer)", latency(today), toPeer(today)), fmt.Sprintf("%s (%.1f×)", latency(released), toPeer(released)),
		"oomkill-libbpf "+latency("oomkill beside "+today))
	results.target("latency over the release's", f.median(today)/f.median(released), 1)

	ebpf, fallback, release := startDaemon(t, today), startDaemon(t, todayFallback), startDaemon(t, released)
	oomkill, bpftrace := startTracer(t, oomkillCommand()), startTracer(t, bpftraceCommand())
	startNodeExporter(t)
	counts := func() map[string]float64 {
		metrics, err := scene.Get("tcp", nodeExporterAddress, "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		return map[string]float64{
			"ebpf":     float64(strings.Count(ebpf.Stdout(), `"kind":"oom_kill","source":"ebpf","workload":{"cgroup":"/docker/`)),
			"release":  float64(strings.Count(release.Stdout(), `"kind":"oom_kill","source":"ebpf","workload":{"cgroup":"/docker/`)),
			"fallback": float64(len(fallback.Events(scene.Want{"kind": "oom_kill", "workload.runtime": "docker"}))),
			"oomkill":  float64(strings.Count(oomkill.Stdout(), "OOM kill")), "bpftrace": float64(strings.Count(bpftrace.Stdout(), "OOM kill")),
			"node_exporter": scene.Sum(t, metrics, "node_vmstat_oom_kill"),
		}
	}
	for range *runs {
		before := counts()
		storm(t, stormSize, 0)
		time.Sleep(3 * time.Second)
		for name, count := range counts() {
			f.add(name, count-before[name])
		}
	}
	results.add(fmt.Sprintf("Kills attributed to a container, of a storm of %d", stormSize),
		fmt.Sprintf("%.0f; fallback %.0f", quantile(f["ebpf"], 0), f.median("fallback")), fmt.Sprintf("%.0f", quantile(f["release"], 0)),
		fmt.Sprintf("none; oomkill-libbpf saw %.0f, bpftrace %.0f, node_exporter %.0f", f.median("oomkill"), f.median("bpftrace"), f.median("node_exporter")))
	results.target("kills of a storm not attributed, in the worst run", stormSize-quantile(f["ebpf"], 0), 0)
}

// measureLatency times both from the kernel's own stamp on the decision, which oomwhy's event carries.
func measureLatency(t *testing.T, f figures, daemon string) {
	const kills = 100
	d := newDaemon(t, daemon)
	commands := []*exec.Cmd{d.Command(), oomkillCommand()}
	var pipes []unix.PollFd
	for i, command := range commands {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		command.Stdout = writer
		p := scene.Start(t, command)
		writer.Close()
		pipes = append(pipes, unix.PollFd{Fd: int32(reader.Fd()), Events: unix.POLLIN})
		if i == 0 {
			d.Process = p
			d.WaitReady()
		} else if _, err := reader.Read(make([]byte, 4096)); err != nil {
			t.Fatalf("oomkill-libbpf printed no heading: %v", err)
		}
	}
	done := make(chan [2][]line, 1)
	go func() { done <- readLines(pipes, kills) }()
	storm(t, kills, 150*time.Millisecond)
	lines := <-done
	if len(lines[0]) != kills || len(lines[1]) != kills {
		t.Fatalf("%d and %d lines, want %d of each", len(lines[0]), len(lines[1]), kills)
	}
	for i, name := range []string{daemon, "oomkill beside " + daemon} {
		var delays []float64
		for kill, read := range lines[i] {
			killed, err := time.Parse(time.RFC3339Nano, scene.ParseJSON(t, lines[0][kill].text).Text("time"))
			if err != nil {
				t.Fatal(err)
			}
			delays = append(delays, read.at.Sub(killed).Seconds()*1000)
		}
		f.add(name, quantile(delays, 0.5))
		f.add(name+" p99", quantile(delays, 0.99))
	}
}

type line struct {
	text string
	at   time.Time
}

// readLines is the one reader of both pipes.
func readLines(pipes []unix.PollFd, count int) (lines [2][]line) {
	buffer := make([]byte, 1<<16)
	for len(lines[0]) < count || len(lines[1]) < count {
		ready, err := unix.Poll(pipes, 10000)
		now := time.Now()
		if err == nil && ready == 0 {
			break
		}
		for i, pipe := range pipes {
			if err != nil || pipe.Revents == 0 {
				continue
			}
			n, _ := unix.Read(int(pipe.Fd), buffer)
			if n <= 0 {
				return lines
			}
			for text := range strings.Lines(string(buffer[:n])) {
				lines[i] = append(lines[i], line{text, now})
			}
		}
	}
	return lines
}

func benchReclaim(t *testing.T, results *table) {
	scene.Set(t, "/proc/sys/kernel/bpf_stats_enabled", 1)
	scene.Shell(t, "dd if=/dev/zero of=/reclaim bs=1M count=300")
	c, _ := scene.NewContainer(t, scene.Limits{Limit: 32})
	f := figures{}
	for range *runs {
		for _, name := range []string{today, released} {
			d := startDaemon(t, name)
			scene.DropCaches(t)
			inBPF, inWorkload := programTime(t), scene.Field(t, c.Dir+"/cpu.stat", "usage_usec")
			if status := c.Start("exec dd if=/reclaim of=/dev/null bs=64k").Wait(); status != 0 {
				t.Fatalf("the read ended with %d", status)
			}
			used := time.Duration(scene.Field(t, c.Dir+"/cpu.stat", "usage_usec")-inWorkload) * time.Microsecond
			f.add(name, 100*float64(programTime(t)-inBPF)/float64(used))
			stop(t, d)
			scene.Eventually(t, "the kernel to free the programs", func() bool { return programTime(t) == 0 })
		}
	}
	if f.median(today) == 0 {
		t.Fatal("the program on vmpressure never ran")
	}
	results.add("Cost to a reclaim-bound workload, of its CPU time", fmt.Sprintf("%.2f%%", f.median(today)), fmt.Sprintf("%.2f%%", f.median(released)), "")
	results.target("cost to reclaim over the release's", f.median(today)/f.median(released), 1)
}

// programTime is the kernel's account of the program on vmpressure.
func programTime(t *testing.T) (total time.Duration) {
	for id, err := ebpf.ProgramGetNextID(0); err == nil; id, err = ebpf.ProgramGetNextID(id) {
		program, err := ebpf.NewProgramFromID(id)
		if err != nil {
			continue
		}
		info, infoErr := program.Info()
		stats, statsErr := program.Stats()
		if program.Close(); infoErr != nil || statsErr != nil {
			t.Fatal(infoErr, statsErr)
		}
		if info.Name == "reclaimed" {
			total += stats.Runtime
		}
	}
	return total
}
