//go:build guest

package node

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// inService runs a script as a transient service, with a shell that stays beside it.
func inService(t *testing.T, options, script string, wantStatus int, words ...string) {
	t.Helper()
	arguments := append(strings.Fields("--wait --pipe --quiet --collect --expand-environment=no "+options), "sh", "-c", script+"\nexit $?")
	p := scene.Start(t, exec.Command("systemd-run", arguments...))
	status, output := p.Wait(), p.Stdout()+p.Stderr()
	if status != wantStatus {
		t.Errorf("exit status %d, want %d\n%s", status, wantStatus, output)
	}
	for _, word := range words {
		if !strings.Contains(output, word) {
			t.Errorf("no %q in\n%s", word, output)
		}
	}
	if left := jobCgroups(t); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func jobCgroups(t *testing.T) string {
	t.Helper()
	return scene.Shell(t, `find /sys/fs/cgroup -type d \( -name 'oomwhy-exec-*' -o -name oomwhy-supervisor \) 2>/dev/null || true`)
}

const showOwnCgroup = `sh -c 'cat /proc/self/cgroup; cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
	grep . memory.max memory.high memory.swap.max cpu.max cpuset.cpus pids.max -s; true'`

func TestExec(t *testing.T) {
	t.Run("scope", func(t *testing.T) {
		inService(t, "", "oomwhy exec --name a --memory-limit 48M --report /tmp/a.json -- oomwhy balloon 256M", 137, "limit_exceeded")
		scene.ParseJSON(t, scene.Read(t, "/tmp/a.json")).Expect(t, scene.Want{
			"cgroup": "/system.slice/oomwhy-exec-a.scope", "limitation.scope": "own", "memory.limit_bytes": 48 * scene.MiB,
		})
		inService(t, "", "oomwhy exec --name a --memory-limit 48M -- oomwhy balloon 8M", 0, "peak memory")
	})

	t.Run("limits of the caller's unit", func(t *testing.T) {
		inService(t, "--slice=ci.slice -p MemoryMax=64M -p MemoryHigh=60M -p CPUQuota=90% -p AllowedCPUs=1 -p TasksMax=77",
			"oomwhy exec --name b --memory-limit 1G -- "+showOwnCgroup, 0,
			"0::/ci.slice/oomwhy-exec-b.scope\n", "held to 64 MiB of memory and 0.9 CPUs",
			"memory.max:67108864\nmemory.high:62914560\nmemory.swap.max:0\ncpu.max:90000 100000\ncpuset.cpus:1\npids.max:77\n")
		inService(t, "--unit=slow", "systemctl set-property --runtime slow 'IOWriteBandwidthMax=/dev/nvme0n1 9M'; oomwhy exec -- true", 125, "slow.service/io.max")
	})

	t.Run("delegated unit", func(t *testing.T) {
		inService(t, "--unit=own -p Delegate=yes -p MemoryMax=48M", "exec oomwhy exec --name c -- sh -c 'cat /proc/self/cgroup; "+scene.Hog(96)+"'",
			137, "0::/system.slice/own.service/oomwhy-exec-c\n", "parent_exhausted")
	})

	t.Run("resize and a killed exec", func(t *testing.T) {
		p := scene.Start(t, exec.Command("oomwhy", "exec", "--name=d", "--memory-limit=32M", "sh", "-c", "sleep 600 & echo up; wait"))
		scene.Eventually(t, "the job", func() bool { return p.Stdout() != "" || !p.Running() })
		got := scene.Shell(t, `oomwhy resize d --memory-limit 64M --cpus 0.5; systemctl daemon-reload
			cd /sys/fs/cgroup/system.slice/oomwhy-exec-d.scope; cat memory.max cpu.weight; oomwhy resize d --memory-request 8M`)
		if want := "job d: memory limit 64 MiB, 0.5 CPUs\n67108864\n50\njob d: memory request 8 MiB, memory limit 64 MiB, 0.5 CPUs\n"; got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
		p.Signal(syscall.SIGKILL)
		scene.Eventually(t, "the scope's end", func() bool { return jobCgroups(t) == "" })
	})

	t.Run("user", func(t *testing.T) {
		scene.Shell(t, "useradd -u 4242 builder")
		t.Cleanup(func() { scene.Shell(t, "userdel -f builder") })
		inService(t, "--uid=builder", "oomwhy exec -- true", 125, "--parent")
		startUnits(t, "user@4242")
		inService(t, "--uid=builder -E XDG_RUNTIME_DIR=/run/user/4242",
			`systemd-run --user --wait --pipe --quiet sh -c 'oomwhy exec --name e --memory-limit 16M -- sh -c "cat /proc/self/cgroup; `+scene.Hog(64)+`"'`,
			137, "/user@4242.service/app.slice/oomwhy-exec-e.scope\n", "limit_exceeded")
	})
}
