package cgroupfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// cgroupOfFiles is the top of a made-up mount.
func cgroupOfFiles(t *testing.T, version int, files map[string]string) Cgroup {
	t.Helper()
	mount := Mount{Dir: t.TempDir(), Version: version}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(mount.Dir, name), []byte(text+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	h, err := mount.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h.Root()
}

func TestCPUFilesOfBothVersions(t *testing.T) {
	for version, files := range map[int]map[string]string{
		1: {
			"cpu.cfs_quota_us": "25000", "cpu.cfs_period_us": "50000", "cpuacct.usage": "1500000000",
			"cpuset.effective_cpus": "0-3,8", "cpuset.effective_mems": "1",
		},
		2: {
			"cpu.max": "25000 50000", "cpu.stat": "usage_usec 1500000\nuser_usec 7",
			"cpuset.cpus.effective": "0-3,8", "cpuset.mems.effective": "1",
		},
	} {
		c := cgroupOfFiles(t, version, files)
		if quota, period, err := c.CPUQuota(); err != nil || quota == nil || *quota != 25000 || period != 50000 {
			t.Errorf("v%d: a quota of %v in %d, %v", version, quota, period, err)
		}
		if used, err := c.CPUTime(); err != nil || used != 1500*time.Millisecond {
			t.Errorf("v%d: used %v, %v", version, used, err)
		}
		if cpus, nodes, err := c.Cpuset(); err != nil || cpus != "0-3,8" || nodes != "1" {
			t.Errorf("v%d: CPUs %q and nodes %q, %v", version, cpus, nodes, err)
		}
	}
}

func TestNoCPUQuotaDiffersFromNoController(t *testing.T) {
	for version, files := range map[int]map[string]string{
		1: {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"},
		2: {"cpu.max": "max 100000"},
	} {
		if quota, _, err := cgroupOfFiles(t, version, files).CPUQuota(); quota != nil || err != nil {
			t.Errorf("v%d: got %v, %v", version, quota, err)
		}
		if _, _, err := cgroupOfFiles(t, version, nil).CPUQuota(); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("v%d without the files: %v", version, err)
		}
	}
}

func TestProcessesReadsPastAPage(t *testing.T) {
	c := cgroupOfFiles(t, 2, map[string]string{"cgroup.procs": strings.Repeat("123456\n", 5000) + "7"})
	if pids, err := c.Processes(); err != nil || len(pids) != 5001 || pids[5000] != 7 {
		t.Errorf("got %d pids, %v", len(pids), err)
	}
}
