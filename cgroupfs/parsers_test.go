package cgroupfs

import (
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/internal/mem"
)

func known(n uint64) *uint64 { return &n }

// checkParser expects each good text to give its value, and each bad one an error.
func checkParser[T any](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		got, err := parse(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
		}
	}
	for _, text := range bad {
		if got, err := parse(text); err == nil {
			t.Errorf("%q gives %+v, want an error", text, got)
		}
	}
}

func TestParseSizes(t *testing.T) {
	bad := []string{"", "\n", "-1\n", "32M\n", "1 2\n", "18446744073709551616\n"}
	checkParser(t, parseNumber, map[string]uint64{"0\n": 0, "33554432\n": 32 << 20}, append(bad, "max\n")...)
	// The two long numbers are v1's "unlimited" with pages of 4 and 64 KiB.
	sizes := map[string]*uint64{
		"33554432\n": known(32 << 20), "1125899906842624\n": known(1 << 50), "0\n": known(0),
		"max\n": nil, "9223372036854771712\n": nil, "9223372036854710272\n": nil,
	}
	checkParser(t, parseLimit, sizes, bad...)
	sizes["0\n"] = nil
	checkParser(t, parseProtection, sizes, bad...)
}

const (
	eventsV2 = "low 9\nhigh 1\nmax 2\noom 3\noom_kill 4\noom_group_kill 5\nsock_throttled 6\n"
	eventsV1 = "oom_kill_disable 1\nunder_oom 1\noom_kill 7\n"
)

func TestParseEvents(t *testing.T) {
	checkParser(t, parseEvents, map[string]Events{
		eventsV2: {High: 1, Max: 2, OOM: 3, Kills: 4},
		eventsV1: {Kills: 7, KillerDisabled: true, Waiting: true},
		"oom_kill_disable 1\nunder_oom 0\noom_kill 0\n": {KillerDisabled: true},
		"new_key with words\noom_kill 1\n":              {Kills: 1},
	}, "", "oom_kill_disable 0\nunder_oom 0\n", "oom_kill\n", "oom_kill -1\n", "max x\noom_kill 1\n")
}

const (
	statV1 = "cache 90\nrss 90\npgpgout 90\nhierarchical_memory_limit 90\ntotal_cache 2\ntotal_rss 1\ntotal_rss_huge 90\n" +
		"total_shmem 3\ntotal_dirty 4\ntotal_swap 6\ntotal_workingset_refault_anon 10\ntotal_workingset_refault_file 20\n" +
		"total_pgpgout 7\ntotal_pgmajfault 8\ntotal_inactive_file 5\ntotal_active_file 11\ntotal_mapped_file 12\n"
	kernelParts = "kernel_stack 100\npagetables 200\npercpu 300\nslab_reclaimable 150\nslab_unreclaimable 250\nslab 400\n"
	statV2      = "anon 1\nfile 2\nkernel 1100\n" + kernelParts + "sock 6\nshmem 3\nfile_mapped 12\nactive_file 11\nfile_dirty 4\nanon_thp 90\ninactive_file 5\n" +
		"workingset_refault_anon 10\nworkingset_refault_file 20\npgsteal 7\npgsteal_direct 7\npgmajfault 8\n"
)

func TestParseStat(t *testing.T) {
	v1 := mem.Stat{InactiveFile: known(5), Refaults: known(30), Reclaimed: known(7), MajorFaults: known(8), ActiveFile: known(11), Mapped: known(12), Split: mem.Split{
		AnonBytes: known(1), FileBytes: known(2), ShmemBytes: known(3), DirtyBytes: known(4),
	}}
	v2 := v1
	v1.SwapBytes, v2.SocketBytes, v2.KernelBytes = known(6), known(6), known(1100)
	v2.PageTableBytes, v2.SlabBytes, v2.ReclaimableSlab = known(200), known(400), known(150)
	checkParser(t, parseStatV1, map[string]mem.Stat{statV1: v1, "": {}, "total_rss 0\n": {Split: mem.Split{AnonBytes: known(0)}}}, "total_rss many\n")
	checkParser(t, parseStatV2, map[string]mem.Stat{statV2: v2, "": {}, kernelParts: {Split: mem.Split{KernelBytes: known(1000), PageTableBytes: known(200), SlabBytes: known(400)}, ReclaimableSlab: known(150)}}, "anon\n", "file -4096\n")
}

const pressure = "some avg10=1.50 avg60=0.30 avg300=0.06 total=2500000\nfull avg10=1.00 avg60=0.20 avg300=0.04 total=1000\n"

func TestParseStalled(t *testing.T) {
	checkParser(t, parseStalled, map[string]time.Duration{pressure: 2500 * time.Millisecond, "some total=0": 0},
		"", "full avg10=0.00 total=5\n", "some avg10=0.00\nfull avg10=0.00 total=5\n", "some avg10=0.00 total=\n")
}

const (
	vmstat  = "nr_free_pages 90\nallocstall_dma32 1\nallocstall_normal 2\nallocstall_movable 4\noom_kill 3\ncompact_stall 90\n"
	meminfo = "MemTotal:        1000 kB\nMemFree:          400 kB\nMemAvailable:     500 kB\nBuffers:           10 kB\nCached:           100 kB\n" +
		"SwapCached:        90 kB\nInactive(file):    50 kB\nSwapTotal:        64 kB\nSwapFree:          60 kB\nDirty:              2 kB\n" +
		"AnonPages:        300 kB\nShmem:             20 kB\nSlab:              30 kB\nKernelStack:        3 kB\nPageTables:         5 kB\nHugePages_Total:       0\n"
)

func TestParseHostFiles(t *testing.T) {
	checkParser(t, parseHostEvents, map[string]HostEvents{vmstat: {Kills: 3, Stalls: 7}, "oom_kill 0\n": {}}, "", "allocstall 1\n", "oom_kill x\n")
	readMeminfo := func(text string) (HostMemory, error) {
		procfs := t.TempDir()
		if err := os.WriteFile(procfs+"/meminfo", []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return ReadHostMemory(procfs)
	}
	checkParser(t, readMeminfo, map[string]HostMemory{
		meminfo: {Total: 1000 << 10, Usage: 600 << 10, Stat: mem.Stat{InactiveFile: known(50 << 10), Split: mem.Split{
			AnonBytes: known(300 << 10), FileBytes: known(110 << 10), ShmemBytes: known(20 << 10), DirtyBytes: known(2 << 10), KernelBytes: known(38 << 10), SwapBytes: known(4 << 10), PageTableBytes: known(5 << 10), SlabBytes: known(30 << 10),
		}}, Available: known(500 << 10), SwapTotal: known(64 << 10)},
		"MemTotal: 8 kB\nMemFree: 0 kB\nHugePages_Free: 1\nHugepagesize: 2 kB\nHugetlb: 6 kB\n": {
			Total: 8 << 10, Usage: 8 << 10, Stat: mem.Stat{Split: mem.Split{HugePageBytes: known(6 << 10)}}, UnusedHugePages: known(2 << 10),
		},
		"MemTotal: 8 kB\nMemFree: 8 kB\nSlab: 1 kB\nSwapTotal: 1 kB\nSwapFree: 2 kB\n": {Total: 8 << 10, Stat: mem.Stat{Split: mem.Split{SlabBytes: known(1 << 10), KernelBytes: known(1 << 10)}}, SwapTotal: known(1 << 10)},
	}, "", "MemTotal: 8 kB\n", "MemTotal: 8 kB\nMemFree: 9 kB\n", "MemTotal: 8 MB\nMemFree: 1 MB\n")
}

func TestAtNeverLeavesTheHierarchy(t *testing.T) {
	for given, want := range map[string]string{"": "/", "a/b/": "/a/b", "../../etc": "/etc", "/a/../..": "/", "//a": "/a"} {
		if got := new(Hierarchy).At(given, 0).Path; got != want {
			t.Errorf("At(%q) is at %q, want %q", given, got, want)
		}
	}
}
