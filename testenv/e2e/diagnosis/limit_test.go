//go:build guest

package diagnosis

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// These incidents fill a cgroup's limit.

const (
	noLeak       = `(?i)\bleak`
	noRaiseLimit = `(?i)\braise (the|its)( \S+){0,2} limit`
)

// ownLimit is the outcome of a container that filled its own limit, with any more that was arranged.
func ownLimit(c *scene.Cgroup, cause string, more want) outcome {
	arranged := want{"limitation.reason": "limit_exceeded", "domain.cgroup": c.Path}
	maps.Copy(arranged, more)
	return outcome{victim: c, cause: cause, arranged: arranged, diagnosed: want{"diagnosis.culprit.cgroup": c.Path}}
}

// fourWorkers takes the script that starts a worker. The leaking one must wait for SIGUSR1.
func fourWorkers(t *testing.T, worker func(queue string, leaks bool) string) outcome {
	c, _ := scene.NewContainer(t, limits{Limit: 96})
	queues := []string{"mail", "billing", "search", "thumbs"}
	var workers []*scene.Process
	for _, queue := range queues {
		workers = append(workers, c.Start(worker(queue, queue == "thumbs")))
	}
	for _, p := range workers {
		waitReady(t, p)
	}
	leaker := workers[3]
	leaker.Signal(unix.SIGUSR1)
	leaker.WaitKilled()
	o := ownLimit(c, "heap", want{"victims.0.pid": leaker.PID, "victims.0.comm": "python3"})
	maps.Copy(o.diagnosed, want{
		"diagnosis.trend": "steady_growth", "victims.0.cmdline": "python3 app.py --queue thumbs", "processes.0.pid": leaker.PID,
		"process_groups.0.comm": "python3", "process_groups.0.count": 4,
	})
	o.check = func(kill scene.JSON, _ string) {
		for i, queue := range queues {
			if len(scene.Select(kill.List("processes"), want{"pid": workers[i].PID, "cmdline": "python3 app.py --queue " + queue})) != 1 {
				t.Errorf("the worker for %s is not listed once in %v", queue, kill.List("processes"))
			}
		}
	}
	return o
}

func standInWorkers(t *testing.T) outcome {
	return fourWorkers(t, func(queue string, leaks bool) string {
		return program(t, "python3 app.py --queue "+queue, map[bool]string{false: "heap=2", true: "heap=2 pause leak=7"}[leaks])
	})
}

// fifo returns a named pipe that nobody else uses, on which a process can block for ever.
func fifo(t *testing.T) string {
	path := t.TempDir() + "/fifo"
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// holder is a script that becomes a small program, which holds a size in MiB under any name.
func holder(t *testing.T, name string, size int) string {
	return fmt.Sprintf("exec -a dd %s/%s if=/dev/zero bs=%dM count=1 1<>%s", linkAs(t, "/bin/busybox", name), name, size, fifo(t))
}

func compilers(t *testing.T) outcome {
	c := scene.NewCgroup(t, "/system.slice/build.service", limits{Limit: 96})
	for i := range 12 {
		c.Start(holder(t, "cc1plus", 5))
		c.WaitUsage(5 * (i + 1))
		// One after another, they make a ramp that looks like a leak's.
		time.Sleep(400 * time.Millisecond)
	}
	c.Start(holder(t, "ld", 64)).WaitKilled()
	o := ownLimit(c, "many_processes", want{"victims.0.comm": "ld", "victims.0.rss_bytes": sized(24, 40)})
	maps.Copy(o.diagnosed, want{"process_groups.0.comm": "cc1plus", "process_groups.0.count": 12, "process_groups.0.bytes": sized(54, 68)})
	o.says, o.never = `\b12 cc1plus`, noLeak
	return o
}

// startPlateau warms a container up, and returns it with the incident that ends its plateau.
func startPlateau(t *testing.T) (*scene.Cgroup, func(*testing.T) outcome) {
	c, _ := scene.NewContainer(t, limits{Limit: 110})
	p := waitReady(t, c.Start(program(t, "server", "heap=76 pause heap=200")))
	flat := time.After(20 * time.Second)
	return c, func(t *testing.T) outcome {
		<-flat
		if usage := c.Usage() / mib; usage < 76 || usage > 88 {
			t.Errorf("the incident was not as arranged: the plateau is at %d MiB", usage)
		}
		p.Signal(unix.SIGUSR1)
		scene.Eventually(t, "the kill", func() bool { return !p.Running() })
		o := ownLimit(c, "heap", want{"memory.anon_bytes": sized(104, 110)})
		o.diagnosed["diagnosis.trend"] = "spike"
		o.never = `(?i)steady growth`
		return o
	}
}

// heapTooLarge is the outcome of a runtime that may take more heap than its limit.
// The fix must give the option, whose pattern captures a size in MiB, with a value that fits.
func heapTooLarge(t *testing.T, c *scene.Cgroup, comm, option string, limit int) outcome {
	o := ownLimit(c, "heap_setting", want{"memory.anon_bytes": sized(limit*3/4, limit)})
	o.diagnosed["processes.0.comm"] = comm
	o.check = func(kill scene.JSON, _ string) {
		fix := kill.Text("diagnosis.fix")
		if !slices.ContainsFunc(regexp.MustCompile(option).FindAllStringSubmatch(fix, -1), func(match []string) bool {
			size, err := strconv.Atoi(match[1])
			return err == nil && size > 0 && size < limit
		}) {
			t.Errorf("no %s below %d MiB in %q", option, limit, fix)
		}
	}
	return o
}

const javaHeapOption = `-Xmx(\d+)[mM]`

func heapSetting(t *testing.T) outcome {
	c, _ := scene.NewContainer(t, limits{Limit: 128})
	runToKill(t, c, "java -Xmx512m -jar app.jar", "heap=64 pause heap=128")
	return heapTooLarge(t, c, "java", javaHeapOption, 128)
}

func heapSettingThatFits(t *testing.T) outcome {
	c, _ := scene.NewContainer(t, limits{Limit: 96})
	runToKill(t, c, "java -Xmx24m -jar app.jar", "heap=48 pause heap=96")
	return ownLimit(c, "heap", want{"memory.anon_bytes": sized(88, 96)})
}

// heldOutsideHeap runs steps that leave the heap little of a 64 MiB limit. They fill those parts of the account.
func heldOutsideHeap(t *testing.T, cause, parts, steps string) outcome {
	c, _ := scene.NewContainer(t, limits{Limit: 64})
	runToKill(t, c, "server", steps)
	o := ownLimit(c, cause, want{"memory.anon_bytes": sized(0, 18)})
	o.diagnosed["diagnosis.bytes"] = sized(44, 64)
	o.holdings = holdings{parts: sized(44, 64)}
	return o
}

func pipes(t *testing.T) outcome {
	return withPipes(t, heldOutsideHeap(t, "kernel_memory", "slab kernel", "pipes=44 pause pipes=18 heap=16"))
}

// withPipes expects them in the remainder where no statistic has them, as on cgroup v2 before Linux 5.18.
func withPipes(t *testing.T, o outcome) outcome {
	if scene.Unified() && !strings.Contains(scene.Read(t, o.victim.Dir+"/memory.stat"), "\nkernel ") {
		o.holdings["slab kernel other"], o.uncounted = o.holdings["slab kernel"], int(o.holdings["slab kernel"][1]/mib)
		delete(o.holdings, "slab kernel")
	}
	return o
}

func sparseMappings(t *testing.T) outcome {
	o := heldOutsideHeap(t, "page_tables", "page_table", "tables=44 pause tables=44")
	o.diagnosed["victims.0.page_table_bytes"] = sized(44, 64)
	return o
}

// A socket that finds no memory waits, so it is the heap that meets the limit.
func sockets(t *testing.T) outcome {
	// The node's own cap on TCP's pages is below the limit in so small a guest.
	scene.Set(t, "/proc/sys/net/ipv4/tcp_mem", "65536 65536 65536")
	return heldOutsideHeap(t, "socket_buffers", "socket", "sockets=50 pause heap=32")
}

func lockedFile(t *testing.T) outcome {
	scene.DropCaches(t)
	return heldOutsideHeap(t, "locked_memory", "workload", "locked=50 pause heap=32")
}

func tmpfsLeftBehind(t *testing.T) outcome {
	path, _ := scene.PodPath()
	pod := scene.NewCgroup(t, path, limits{Limit: 64})
	writer := scene.NewCgroup(t, path+"/"+scene.ContainerID(), limits{})
	writer.Start("exec dd if=/dev/zero of=" + t.TempDir() + "/cache bs=256k count=224").Wait()
	writer.Remove()
	pod.WaitUsage(56)
	c := scene.NewCgroup(t, path+"/"+scene.ContainerID(), limits{Limit: 64})
	letSample()
	c.Start(holder(t, "server", 32)).WaitKilled()
	return outcome{
		victim: c, cause: "shared_memory", never: noRaiseLimit,
		arranged:  want{"domain.cgroup": path, "memory.usage_bytes": sized(4, 9)},
		diagnosed: want{"diagnosis.left_behind": true, "diagnosis.culprit": nil, "diagnosis.bytes": sized(54, 58)},
		holdings:  holdings{"left_behind": sized(54, 58), "workload": sized(4, 9)},
	}
}

// heapBesideOthers is the near miss of every cause that is a kind of memory, and of many processes.
func heapBesideOthers(t *testing.T) outcome {
	scene.DropCaches(t)
	c, _ := scene.NewContainer(t, limits{Limit: 96})
	c.Start("exec dd if=/dev/zero of=" + t.TempDir() + "/cache bs=256k count=32").Wait()
	for range 12 {
		c.Start("exec sleep 1000")
	}
	runToKill(t, c, "server", "pipes=4 tables=4 sockets=4 locked=4 heap=40 pause heap=96")
	o := ownLimit(c, "heap", want{"memory.anon_bytes": sized(60, 80), "memory.shmem_bytes": sized(7, 9)})
	o.diagnosed["diagnosis.left_behind"] = nil
	o.holdings = holdings{"workload": sized(72, 90), "page_table": sized(4, 7), "slab kernel": sized(3, 8)}
	return withPipes(t, o)
}

func setLimit(t *testing.T, c *scene.Cgroup, size int) {
	// Go would write without blocking, which on the newest kernels neither reclaims nor kills.
	scene.Shell(t, fmt.Sprintf("echo %dM >%s", size, c.File("memory.limit_in_bytes", "memory.max")))
}

func limitLowered(t *testing.T) outcome {
	c, _ := scene.NewContainer(t, limits{Limit: 96})
	p := c.Start(holder(t, "server", 48))
	c.WaitUsage(48)
	letSample()
	letSample()
	setLimit(t, c, 24)
	p.WaitKilled()
	return outcome{
		victim: c, cause: "limit_lowered", never: noLeak,
		arranged:  want{"memory.limit_bytes": 24 * mib, "victims.0.rss_bytes": sized(48, 52)},
		diagnosed: want{"domain.limit_lowered.from_bytes": 96 * mib},
	}
}

func leakAfterLowering(t *testing.T) outcome {
	c, _ := scene.NewContainer(t, limits{Limit: 128})
	p := waitReady(t, c.Start(program(t, "server", "heap=12 pause leak=10")))
	letSample()
	setLimit(t, c, 48)
	p.Signal(unix.SIGUSR1)
	p.WaitKilled()
	return ownLimit(c, "heap", want{"memory.limit_bytes": 48 * mib})
}

// swapOn gives the node a size in MiB of swap until the test ends.
func swapOn(t *testing.T, size int) {
	scene.Shell(t, fmt.Sprintf("fallocate -l %dM /data/swap; chmod 600 /data/swap; mkswap /data/swap; swapon /data/swap", size))
	t.Cleanup(func() { scene.Shell(t, "swapoff /data/swap; rm /data/swap") })
}

func leakIntoSwap(t *testing.T) outcome {
	swapOn(t, 48)
	c, _ := scene.NewContainer(t, limits{Limit: 32})
	c.Start(program(t, "server", "heap=26 leak=4")).WaitKilled()
	o := ownLimit(c, "heap", nil)
	maps.Copy(o.diagnosed, want{"diagnosis.trend": "steady_growth", "victims.0.swap_bytes": sized(36, 49), "domain.account.swap.state": "full"})
	o.check = func(kill scene.JSON, screen string) {
		history := kill.List("history")
		if flat := scene.Select(history, want{"usage_bytes": sized(28, 32)}); len(flat) < 6 {
			t.Errorf("the incident was not as arranged: the usage was not flat for long in %v", history)
		}
		if len(scene.Select(history, want{"swap_bytes": sized(4, 20)})) == 0 || len(scene.Select(history, want{"swap_bytes": sized(28, 48)})) == 0 {
			t.Errorf("the swap does not grow in %v", history)
		}
		if !strings.Contains(screen, "swap") {
			t.Errorf("no swap in\n%s", screen)
		}
	}
	return o
}
