//go:build guest

package job_test

import (
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestResize(t *testing.T) {
	p := idle(t, "--name r --memory-request 8M --memory-limit 32M --cpus 0.5")
	expectFiles(t, "oomwhy-exec-r", byVersion(map[string]string{
		"memory/memory.soft_limit_in_bytes": "8388608", "memory/memory.limit_in_bytes": "33554432",
		"cpu,cpuacct/cpu.shares": "512", "cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpuset/cpuset.mems": "0-1",
	}, map[string]string{"memory.low": "8388608", "memory.max": "33554432", "cpu.weight": "50", "cpu.max": "50000 100000"}))

	expect(t, start(t, "oomwhy resize r --memory-limit 64M --cpus 1.5 --cpuset 1"), 0,
		"job r: memory request 8 MiB, memory limit 64 MiB, 1.5 CPUs, cpuset 1")
	expectFiles(t, "oomwhy-exec-r", byVersion(map[string]string{
		"memory/memory.memsw.limit_in_bytes": "67108864", "cpu,cpuacct/cpu.shares": "1536", "cpuset/cpuset.cpus": "1",
	}, map[string]string{"memory.max": "67108864", "memory.swap.max": "0", "cpu.weight": "150", "cpuset.cpus.effective": "1"}))

	expect(t, start(t, "oomwhy resize r --memory-limit 16M"), 0, "memory limit 16 MiB")
	expect(t, start(t, "oomwhy resize r --memory-request 20M"), 1, "above the limit of 16 MiB")
	p.Signal(syscall.SIGTERM)
	expect(t, p, 143, "of 16 MiB")
	expect(t, start(t, "oomwhy resize r --cpus 1"), 1, "no running job is named r")
	expectNoCgroups(t)
}

func TestResizeBelowUsage(t *testing.T) {
	p := start(t, "exec oomwhy exec --name r --memory-limit 96M -- "+scene.Balloon(32))
	awaitOutput(t, p, "holding")
	expect(t, start(t, "oomwhy resize r --memory-limit 16M"), 1, "--force")
	forced := start(t, "oomwhy resize r --memory-limit 16M --cpus 1 --force")
	if scene.Unified() {
		expect(t, forced, 0)
		expect(t, p, 137, "own memory limit of 16 MiB")
		return
	}
	expect(t, forced, 1, "nothing was changed")
	expectFiles(t, "oomwhy-exec-r", map[string]string{"memory/memory.limit_in_bytes": "100663296", "cpu,cpuacct/cpu.cfs_quota_us": "-1"})
	p.Signal(syscall.SIGTERM)
	expect(t, p, 0)
}
