//go:build guest

package bench

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const deadCgroups = 20000

// benchDeadCgroups compares the idle cost on a node with a few dozen cgroups, before and after it has many dead ones.
func benchDeadCgroups(t *testing.T, results *table) {
	f := figures{}
	measure := func(figure string) {
		t.Run(figure, func(t *testing.T) {
			pids := map[string]int{today: startDaemon(t, today).PID, released: startDaemon(t, released).PID}
			pids["oomkill"] = startTracer(t, oomkillCommand()).PID
			time.Sleep(settleTime)
			measureCPU(t, f, figure, pids)
		})
	}
	measure("without")
	addDeadCgroups(t)
	measure("with")
	change := func(name string) string {
		return fmt.Sprintf("%.2f to %.2f%%", f.median(name+" without"), f.median(name+" with"))
	}
	results.add("Idle CPU on a small node, from none to 20,000 dead cgroups", change(today), change(released), "oomkill-libbpf "+change("oomkill"))
	// The two measurements are minutes apart. oomkill-libbpf looks at no cgroup, so its change is the host's.
	growth := func(name string) float64 { return f.median(name+" with") / f.median(name+" without") }
	results.target("growth of idle CPU with dead cgroups over oomkill-libbpf's", growth(today)/growth("oomkill"), 1.1)
}

// addDeadCgroups has this process write a page from inside each cgroup, and removes the cgroup.
func addDeadCgroups(t *testing.T) {
	root := scene.MemoryRoot()
	home := root + strings.TrimPrefix(scene.Read(t, "/proc/self/cgroup"), "0::")
	file, err := os.Create(t.TempDir() + "/pages")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	page, last := make([]byte, os.Getpagesize()), ""
	enter := func(dir string) {
		scene.Write(t, dir+"/cgroup.procs", 0)
		if last != "" {
			err = errors.Join(err, os.Remove(last))
		}
		last = dir
	}
	for i := 0; i < deadCgroups && err == nil; i++ {
		dir := fmt.Sprint(root, "/docker/dead-", i)
		err = os.Mkdir(dir, 0o755)
		enter(dir)
		_, writeErr := file.WriteAt(page, int64(i*len(page)))
		err = errors.Join(err, writeErr)
	}
	enter(home)
	if dying := scene.Field(t, root+"/cgroup.stat", "nr_dying_descendants"); err != nil || dying < deadCgroups {
		t.Fatalf("%d cgroups are dead: %v", dying, err)
	}
}
