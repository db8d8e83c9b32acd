//go:build guest

package diagnosis

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// These incidents fill the node. Kernels differ in how much of it they leave,
// so sizes follow what is available: about 340 MiB in a guest of 512.

const noRaiseRequest = `(?i)\braise (the|its)( \S+){0,2} request`

// outsideWorkloads is a size in MiB that no live workload holds, on top of the guest's own files, the daemons and the test.
// Only some sources can say which of these parts it is in.
func outsideWorkloads(size int) holdings {
	return holdings{"root left_behind unplaced": sized(size, size+96)}
}

// meminfo is in MiB.
func meminfo(t *testing.T, key string) int {
	return int(scene.Field(t, "/proc/meminfo", key+":") >> 10)
}

// mostOfNode is a size in MiB that leaves a container a little room.
func mostOfNode(t *testing.T) int {
	scene.DropCaches(t)
	return meminfo(t, "MemAvailable") - 40
}

// exhaustNode has a container with a small request take what is left, and die.
func exhaustNode(t *testing.T, cause string) outcome {
	c, _ := scene.NewContainer(t, limits{Request: 16})
	letSample()
	c.Start("echo 1000 >/proc/self/oom_score_adj; " + holder(t, "api", meminfo(t, "MemTotal")-1)).WaitKilled()
	return outcome{victim: c, cause: cause, arranged: want{"limitation.scope": "node", "victims.0.comm": "api"}}
}

// exhaustFullNode is exhaustNode where something else holds a size in MiB, at least twice the victim's.
func exhaustFullNode(t *testing.T, cause string, held int) outcome {
	o := exhaustNode(t, cause)
	o.arranged["victims.0.rss_bytes"] = sized(1, held/2)
	o.never = noRaiseRequest
	return o
}

func segmentLeftBehind(t *testing.T) outcome {
	const id = 4242
	scene.Write(t, "/proc/sys/kernel/shm_next_id", id)
	size := mostOfNode(t)
	c := scene.NewCgroup(t, "/system.slice/db.service", limits{})
	creator := waitReady(t, c.Start(program(t, "db", fmt.Sprint("segment=", size))))
	t.Cleanup(func() {
		if _, err := unix.SysvShmCtl(id, unix.IPC_RMID, nil); err != nil {
			t.Error(err)
		}
	})
	creator.Stop(unix.SIGKILL)
	c.Remove()
	o := exhaustFullNode(t, "shared_memory", size)
	o.diagnosed = want{
		"diagnosis.left_behind": true, "diagnosis.culprit": nil,
		"domain.account.segments.0.id": id, "domain.account.segments.0.bytes": size * mib, "domain.account.segments.0.creator_gone": true,
	}
	o.says, o.holdings = strconv.Itoa(id), outsideWorkloads(size)
	return o
}

// reserveHugePages returns how many MiB the kernel could reserve of a size.
func reserveHugePages(t *testing.T, size int) int {
	scene.Write(t, "/proc/sys/vm/compact_memory", 1)
	scene.Set(t, "/proc/sys/vm/nr_hugepages", size/2)
	reserved := 2 * int(scene.Field(t, "/proc/meminfo", "HugePages_Total:"))
	t.Logf("reserved %d of %d MiB as huge pages", reserved, size)
	return reserved
}

func unusedHugePages(t *testing.T) outcome {
	total := meminfo(t, "MemTotal")
	size := reserveHugePages(t, min(total*2/3, mostOfNode(t)))
	if size < total/2 {
		t.Errorf("the incident was not as arranged: only %d of %d MiB are huge pages", size, total)
	}
	o := exhaustFullNode(t, "huge_pages", size)
	o.diagnosed = want{"diagnosis.bytes": size * mib, "domain.account.huge_page_bytes": size * mib, "domain.account.unused_huge_page_bytes": size * mib}
	o.holdings = holdings{"huge_page": sized(size, size)}
	return o
}

func smallHugePagePool(t *testing.T) outcome {
	size := reserveHugePages(t, 16)
	db := scene.NewCgroup(t, "/system.slice/db.service", limits{})
	waitReady(t, db.Start(program(t, "db", fmt.Sprint("huge=", size))))
	o := exhaustNode(t, "heap")
	o.diagnosed = want{"diagnosis.culprit.cgroup": o.victim.Path, "domain.account.huge_page_bytes": 16 * mib}
	o.holdings = holdings{"huge_page": sized(16, 16), "workload": sized(256, 512)}
	return o
}

func unkillableProcess(t *testing.T) outcome {
	size := mostOfNode(t)
	// It inherits the test's own cgroup and score.
	p := waitReady(t, scene.Start(t, exec.Command("sh", "-c", program(t, "backup-agent", fmt.Sprint("heap=", size)))))
	o := exhaustFullNode(t, "heap", size)
	o.diagnosed = want{
		"diagnosis.culprit.cgroup": "/", "processes.0.pid": p.PID, "processes.0.oom_score_adj": -1000, "processes.0.rss_bytes": sized(size, size+24),
	}
	o.says, o.holdings = "backup-agent", outsideWorkloads(size)
	return o
}

func neighbourInSwap(t *testing.T) outcome {
	swapOn(t, 364)
	neighbour := scene.NewCgroup(t, "/system.slice/indexer.service", limits{})
	// This makes it give up the pages that it has written to swap. Until then they would fill the node.
	bound := neighbour.File("memory.limit_in_bytes", "memory.high")
	room := 48
	if !scene.Unified() {
		// The v1 limit is a hard one, so it must also hold the pages that are still on their way to swap.
		room = 112
	}
	scene.Write(t, bound, room*mib)
	p := waitReady(t, neighbour.Start(program(t, "indexer", "swapped=332 pause swapped=32 heap=24")))
	// Once swap is full the kernel reclaims not even the pages that it has written, so the bound would stall the neighbour.
	scene.Write(t, bound, 1024*mib)
	p.Signal(unix.SIGUSR1)
	scene.Eventually(t, "the swap to fill", func() bool { return strings.Count(p.Stdout(), "\n") == 2 })
	if swapped := scene.Field(t, fmt.Sprintf("/proc/%d/status", p.PID), "VmSwap:") >> 10; swapped < 340 {
		t.Errorf("the incident was not as arranged: the neighbour has %d MiB in swap", swapped)
	}
	// With a tenant in half of the RAM, the victim too stays far smaller than the neighbour.
	tenant, _ := scene.NewContainer(t, limits{})
	tenant.Start(holder(t, "tenant", 176))
	tenant.WaitUsage(168)
	o := exhaustNode(t, "heap")
	o.arranged["victims.0.rss_bytes"] = sized(1, 240)
	o.diagnosed = want{
		"diagnosis.culprit.cgroup": neighbour.Path, "domain.account.swap.state": "full",
		"processes.0.pid": p.PID, "processes.0.swap_bytes": sized(340, 365),
	}
	o.says, o.never = `(?i)swap`, noRaiseRequest
	// No part of eBPF's account has the pages that are in swap and in RAM but no longer mapped: those within the bound, and the last 32 MiB.
	o.holdings, o.uncounted = holdings{"workload": sized(168, 512)}, room+32
	return o
}

func numa(t *testing.T) outcome {
	c, enter := scene.NewContainerOnSecondNode(t)
	size, err := strconv.Atoi(strings.TrimSpace(scene.Shell(t, `awk '/MemTotal/ { print $4 }' /sys/devices/system/node/node1/meminfo`)))
	if err != nil {
		t.Fatal(err)
	}
	c.Start(enter + "echo 1000 >/proc/self/oom_score_adj; " + holder(t, "solver", 200)).WaitKilled()
	return outcome{
		victim: c, arranged: want{"limitation.scope": "numa"},
		everywhere: want{"domain.account.size_bytes": size << 10, "domain.account.numa_nodes": "1"},
		holdings:   holdings{"unplaced": sized(64, 128)},
	}
}

func earlyoom(t *testing.T) outcome {
	// A script's process is named after its file.
	killer := t.TempDir() + "/earlyoom"
	if err := os.WriteFile(killer, []byte("#!/bin/sh\nkill -9 \"$1\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	c, _ := scene.NewContainer(t, limits{})
	bystander := c.Start(holder(t, "api", 8))
	leaker := scene.NewCgroup(t, "/system.slice/leaker.service", limits{})
	size := mostOfNode(t) - 32
	p := leaker.Start(program(t, "leaker", "leak=32"))
	leaker.WaitUsage(size)
	p.Signal(unix.SIGSTOP)
	scene.Start(t, exec.Command(killer, strconv.Itoa(bystander.PID)))
	bystander.WaitKilled()
	return outcome{
		victim: c, byUserspace: true, cause: "heap", says: "leaker",
		arranged:  want{"sender.comm": "earlyoom", "victims.0.pid": bystander.PID},
		diagnosed: want{"diagnosis.culprit.cgroup": leaker.Path, "processes.0.pid": p.PID},
	}
}
