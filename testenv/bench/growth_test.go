//go:build guest

package bench

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// A workload grows by a step each second, which brings it to nine tenths of the room under its limit.
const growthSteps = 45

// benchGrowth measures what a daemon is busiest with before a kill. Each case is run once, since it is a mean over its steps.
func benchGrowth(t *testing.T, results *table) {
	for _, load := range []struct {
		title   string
		usual   int
		arrange func(t *testing.T, size int) []io.Writer
	}{
		{"workloads growing towards their limits", 10, manyGrowers},
		{"processes in one growing workload", 500, growerInACrowd},
	} {
		tenfold := 10 * load.usual
		f := figures{}
		for _, size := range []int{load.usual, tenfold} {
			t.Run(fmt.Sprint(size, " ", load.title), func(t *testing.T) { measureGrowth(t, f, fmt.Sprint(size), load.arrange(t, size)) })
		}
		at := func(daemon string, size int) float64 { return f.median(fmt.Sprint(daemon, " ", size)) }
		both := func(daemon string) string {
			return fmt.Sprintf("%.1f and %.1f%%", at(daemon, load.usual), at(daemon, tenfold))
		}
		results.add(fmt.Sprintf("CPU with %d and %d %s", load.usual, tenfold, load.title), both(today), both(released), "")
		results.target(fmt.Sprintf("percent of a core with %d %s", tenfold, load.title), at(today, tenfold), 10)
		results.target("growth of that with ten times as many", at(today, tenfold)/at(today, load.usual), 10)
	}
}

func manyGrowers(t *testing.T, count int) (growers []io.Writer) {
	for _, dir := range addContainers(t, count, false) {
		growers = append(growers, startGrower(t, dir, 8*scene.MiB))
	}
	return growers
}

func growerInACrowd(t *testing.T, processes int) []io.Writer {
	c, _ := scene.NewContainer(t, scene.Limits{})
	crowd := c.Start("exec busybox sh -c '" + scene.Crowd(processes) + "'")
	scene.Within(t, longestStart, "the processes", func() bool { return crowd.Stdout() != "" })
	// The growth begins above the share of a limit from which the daemon reads processes.
	return []io.Writer{startGrower(t, c.Dir, c.Usage()/2)}
}

// startGrower leaves a cgroup that much room, and starts a process in it that takes a step for each line that it is sent.
func startGrower(t *testing.T, dir string, room int64) io.Writer {
	command := exec.Command("busybox", "sh", "-c", fmt.Sprintf(
		`echo 0 >%s/cgroup.procs; exec busybox awk 'BEGIN { print "ready"; fflush() } { kept[NR] = sprintf("%%%ds", "") }'`, dir, room*9/10/growthSteps))
	steps, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	ready, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err == nil {
		_, err = ready.Read(make([]byte, 16))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		steps.Close()
		if err := command.Wait(); err != nil {
			t.Errorf("not as arranged: a grower ended with %v", err)
		}
	})
	used, err := strconv.ParseInt(scene.Read(t, dir+"/memory.current"), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	scene.Write(t, dir+"/memory.max", used+room)
	return steps
}

func measureGrowth(t *testing.T, f figures, figure string, growers []io.Writer) {
	daemons := map[string]*scene.Daemon{today: startDaemon(t, today), released: startDaemon(t, released)}
	time.Sleep(settleTime)
	finish := startMeasuringCPU(t, f, figure, map[string]int{today: daemons[today].PID, released: daemons[released].PID})
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for range growthSteps {
		for _, grower := range growers {
			if _, err := fmt.Fprintln(grower); err != nil {
				t.Fatalf("not as arranged: %v", err)
			}
		}
		<-second.C
	}
	finish()
	for name, d := range daemons {
		t.Logf("%s warned of %d of %d", name, len(d.Events(scene.Want{"kind": "warning"})), len(growers))
	}
	if len(daemons[today].Events(scene.Want{"kind": "warning"})) == 0 {
		t.Error("not as arranged: the daemon warned of nothing, so it may have followed nothing")
	}
}
