//go:build guest

package kernels

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// workloads are run by this test's own program, in a container.
var workloads = map[string]func() error{"scatter": scatter, "virtual-machine": virtualMachine}

func runWorkload() {
	if work := workloads[os.Args[len(os.Args)-1]]; work != nil {
		if err := work(); err != nil {
			panic(err)
		}
		fmt.Println("ready")
		time.Sleep(time.Hour)
	}
}

func touch(pages int) error {
	memory, err := unix.Mmap(-1, 0, pages*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	for at := 0; at < len(memory); at += os.Getpagesize() {
		memory[at] = 1
	}
	return err
}

// scatter has each CPU touch a little less than it holds back from the process's count.
func scatter() error {
	runtime.LockOSThread()
	for cpu := range runtime.NumCPU() {
		var only unix.CPUSet
		only.Set(cpu)
		if err := errors.Join(unix.SchedSetaffinity(0, &only), touch(runtime.NumCPU()*7/4)); err != nil {
			return err
		}
	}
	return nil
}

// virtualMachine has the kernel start four vhost threads, which use its memory.
func virtualMachine() error {
	const setOwner = 0xaf01
	for range 4 {
		device, err := unix.Open("/dev/vhost-net", unix.O_RDWR, 0)
		if err = errors.Join(err, unix.IoctlSetInt(device, setOwner, 0)); err != nil {
			return err
		}
	}
	return touch(8192)
}

func startWorkload(t *testing.T, name string) (*scene.Cgroup, *scene.Process) {
	c, _ := scene.NewContainer(t, scene.Limits{Limit: 128})
	p := c.Start("GOMAXPROCS=1 exec " + os.Args[0] + " " + name)
	scene.Eventually(t, name, func() bool { return p.Stdout() != "" || !p.Running() })
	if !p.Running() {
		t.Fatal(p.Stderr())
	}
	return c, p
}

// The test itself lowers the limit, so that the victim's memory is not the current one, and its command line must come from exec.
func TestManyCPUs(t *testing.T) {
	if runtime.NumCPU() < 64 {
		t.Fatal("this takes `guest -cpus 64`")
	}
	d := start(t, nil, "--source=ebpf", "--cmdline=full")
	c, p := startWorkload(t, "scatter")
	scene.Shell(t, "for round in 1 2 3; do for cpu in $(seq 0 63); do taskset -c $cpu /bin/true; done; done")
	anon := scene.Field(t, fmt.Sprintf("/proc/%d/smaps_rollup", p.PID), "Anonymous:") << 10
	scene.Write(t, c.Dir+"/memory.max", 4*scene.MiB)
	e, exact := d.WaitEvent(want{"kind": "oom_kill"}), scene.Between{float64(anon - scene.MiB), float64(anon + scene.MiB)}
	e.Expect(t, want{"victims.0.anon_bytes": exact, "processes.0.anon_bytes": exact})
	if !strings.HasSuffix(e.Text("victims.0.cmdline"), " scatter") {
		t.Errorf("the command line is %q", e.Text("victims.0.cmdline"))
	}
}

func TestVhostThreadsAreNoCopiesOfAVM(t *testing.T) {
	scene.Shell(t, "for module in /spare-modules/*.ko; do insmod $module; done")
	d := start(t, nil, "--source=ebpf")
	c, p := startWorkload(t, "virtual-machine")
	if pids := c.PIDs(); len(pids) != 5 {
		t.Fatalf("the cgroup should have pid %d and four threads of the kernel, and has %v", p.PID, pids)
	}
	scene.Write(t, c.Dir+"/memory.max", 4*scene.MiB)
	d.WaitEvent(want{"kind": "oom_kill"}).Expect(t, want{"process_count": 1, "processes.0.pid": p.PID})
}
