//go:build guest

package bpf

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func cgroupID(t *testing.T, c *scene.Cgroup) uint64 {
	info, err := os.Stat(c.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

func TestGuestASweepAgreesWithTheFilesAndLeavesOutTheRemoved(t *testing.T) {
	scene.RequireGuest()
	loader, err := NewLoader()
	if err != nil {
		t.Fatal(err)
	}
	sweeper, err := loader.Sweeper()
	if err != nil {
		t.Fatal(err)
	}
	defer sweeper.Close()
	sweep := func() map[uint64]int64 {
		usages := map[uint64]int64{}
		err := sweeper.Sweep(func(id, usage uint64) {
			if _, twice := usages[id]; twice {
				t.Errorf("cgroup %d came twice", id)
			}
			usages[id] = int64(usage)
		})
		if err != nil {
			t.Fatal(err)
		}
		return usages
	}
	// A file on tmpfs keeps its cgroup in the kernel's tree after the removal.
	holding := func(name string, mib int) *scene.Cgroup {
		c := scene.NewCgroup(t, "/swept/"+name, scene.Limits{})
		file := t.TempDir() + "/held"
		if status := c.Start(fmt.Sprintf("exec dd if=/dev/zero of=%s bs=1M count=%d", file, mib)).Wait(); status != 0 {
			t.Fatalf("dd ended with %d", status)
		}
		return c
	}
	first := holding("first", 1)
	removedID := cgroupID(t, first)
	if sweep()[removedID] < scene.MiB {
		t.Fatal("the first sweep has no usage for the cgroup")
	}
	first.Remove()

	// These are more than one run of a program takes.
	live := []*scene.Cgroup{holding("second", 2)}
	for i := range len(sweeper.batch.Readings) + 10 {
		live = append(live, scene.NewCgroup(t, fmt.Sprint("/swept/empty-", i), scene.Limits{}))
	}
	live = append(live, holding("third", 3))
	scene.Eventually(t, "the kernel to take the removed cgroup offline", func() bool {
		_, swept := sweep()[removedID]
		return !swept
	})
	usages := sweep()
	for _, c := range live {
		if _, swept := usages[cgroupID(t, c)]; !swept {
			t.Fatalf("%s was not swept", c.Dir)
		}
	}
	for _, c := range []*scene.Cgroup{live[0], live[len(live)-1]} {
		// The kernel gives back the pages that a CPU had in stock at a time of its own.
		scene.Eventually(t, "the usage that the file has", func() bool { return sweep()[cgroupID(t, c)] == c.Usage() })
	}
}
