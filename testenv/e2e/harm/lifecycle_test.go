//go:build guest

// Package harm tests that workloads fare the same with the built binary as without it.
package harm

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestMain(m *testing.M) { scene.Main(m) }

// outcome is what a workload's owner can see of a life cycle.
type outcome struct {
	Kills  int64
	Status int
	// Charged says that the cgroup still pays for a program that has ended and been deleted.
	Charged bool
	// Busy says that umount was refused, and Live that the file system outlived it.
	Busy, Live bool
}

// lifeCycle runs a workload to its end. It calls sampled while a program grows, which returns once the daemon is taking its profile.
type lifeCycle func(t *testing.T, sampled func(*scene.Cgroup)) outcome

// unpack writes a program of 64 MiB to tmpfs, and grow has it take 80 MiB more.
const (
	unpack = "cp /bin/oomwhy /tmp/unpacked; fallocate -l 67108864 /tmp/unpacked; "
	grow   = " balloon 80M --step 4M --interval 300ms --hold 0"
)

func unpackRunAndDelete(t *testing.T, sampled func(*scene.Cgroup)) (o outcome) {
	c := scene.NewCgroup(t, "/ci.service", scene.Limits{Limit: 160})
	step := c.Start(unpack + "/tmp/unpacked" + grow + "; rm /tmp/unpacked")
	sampled(c)
	o.Status = step.Wait()
	o.Status += c.Start("exec " + scene.Hog(115)).Wait()
	o.Charged = c.Usage() > 16*scene.MiB
	return o
}

func restartLoop(t *testing.T, sampled func(*scene.Cgroup)) (o outcome) {
	c := scene.NewCgroup(t, "/loop.service", scene.Limits{Limit: 160})
	service := c.Start("set -e; for start in 1 2; do " + unpack + "/tmp/unpacked" + grow + "; rm /tmp/unpacked; done")
	sampled(c)
	o.Status = service.Wait()
	o.Charged = c.Usage() > 16*scene.MiB
	return o
}

func containerOnAVolume(t *testing.T, sampled func(*scene.Cgroup)) (o outcome) {
	scene.Shell(t, "cp /bin/oomwhy /data/app")
	c, _ := scene.NewContainer(t, scene.Limits{Limit: 96})
	// One program has the volume in a mount namespace of its own, and one has the host's mount.
	container := c.Start("set -e; /data/app balloon 20M --step 1M --interval 300ms --hold 0 & unshare -m /data/app balloon 60M --step 3M --interval 300ms --hold 0; wait")
	sampled(c)
	o.Status = container.Wait()
	c.Remove()
	o.Busy = exec.Command("umount", "/data").Run() != nil
	_, err := os.Stat("/sys/fs/ext4/nvme0n1")
	o.Live = err == nil
	if !o.Busy {
		scene.Shell(t, "mount -t ext4 /dev/nvme0n1 /data")
	}
	return o
}

func nodeRunsDry(t *testing.T, sampled func(*scene.Cgroup)) (o outcome) {
	bystander, c := scene.NewCgroup(t, "/bystander.service", scene.Limits{}), scene.NewCgroup(t, "/filler.service", scene.Limits{})
	bystander.Start("exec " + scene.Balloon(16))
	bystander.WaitUsage(16)
	filler := c.Start("exec oomwhy balloon 2G --step 8M --interval 150ms")
	sampled(c)
	o.Status = filler.Wait()
	return o
}

func TestLifeCyclesAreTheSameWithTheDaemon(t *testing.T) {
	cycles := []struct {
		name string
		run  lifeCycle
		want outcome
	}{
		{"unpack, run and delete", unpackRunAndDelete, outcome{}},
		{"a restart loop", restartLoop, outcome{}},
		{"a container on a volume", containerOnAVolume, outcome{}},
		{"a node that runs dry", nodeRunsDry, outcome{Kills: 1, Status: 137}},
	}
	runAll := func(t *testing.T, sampled func(*testing.T, *scene.Cgroup)) {
		for _, cycle := range cycles {
			t.Run(cycle.name, func(t *testing.T) {
				before := scene.KernelKills(t)
				got := cycle.run(t, func(c *scene.Cgroup) { sampled(t, c) })
				got.Kills = scene.KernelKills(t) - before
				if got != cycle.want {
					t.Errorf("got %+v, want %+v", got, cycle.want)
				}
			})
		}
	}
	t.Run("without", func(t *testing.T) { runAll(t, func(*testing.T, *scene.Cgroup) {}) })
	t.Run("with", func(t *testing.T) {
		d := scene.StartDaemon(t)
		runAll(t, func(t *testing.T, c *scene.Cgroup) {
			scene.Eventually(t, fmt.Sprint(c.Path, " to be sampled"), func() bool {
				armed, _ := d.In(t).Status().Get("profiles.armed").([]any)
				return slices.Contains(armed, any(c.Path))
			})
		})
	})
}
