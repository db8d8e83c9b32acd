package host

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/proc"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

// madeUp has a kernel thread, and workers 10 to 21 that hold as many KiB as their pid. The odd ones are in /a/b.
func madeUp(t *testing.T) (string, *Scanner) {
	dir := t.TempDir()
	write(t, dir, "2/status", "Name:\tkthreadd\nPPid:\t0\n")
	for pid := 10; pid < 22; pid++ {
		for name, text := range map[string]string{
			"status":  fmt.Sprintf("Name:\tworker\nPPid:\t2\nVmRSS:\t  %d kB\nRssAnon:\t  %[1]d kB\nVmSwap:\t 1 kB\n", pid),
			"cgroup":  "3:cpu,memory:/v1\n0::" + []string{"/ab", "/a/b"}[pid%2] + "\n",
			"cmdline": fmt.Sprintf("worker\x00%d\x00", pid),
			"stat":    fmt.Sprintf("%d (worker) S%s 700%s\n", pid, strings.Repeat(" 0", 18), strings.Repeat(" 0", 30)),
		} {
			write(t, dir, fmt.Sprint(pid, "/", name), text)
		}
	}
	s := NewScanner(dir, &cgroupfs.Hierarchy{Layout: cgroupfs.V2}, true)
	t.Cleanup(s.Close)
	return dir, s
}

func TestReading(t *testing.T) {
	dir, s := madeUp(t)
	if r := s.Await("/", time.Minute); r.Count != 12 || len(r.Tasks) != 10 || len(r.Groups) != 2 || r.Tasks[0].Cmdline != "worker\x0021\x00" {
		t.Errorf("the node: %+v", r)
	}
	want := event.ProcessGroup{Comm: "worker", Cgroup: "/a/b", Count: 6, Bytes: 102 << 10}
	if r := s.Await("/a", time.Minute); r.Count != 6 || len(r.Groups) != 1 || r.Groups[0].ProcessGroup != want {
		t.Errorf("/a: %+v", r)
	}
	must(t, os.RemoveAll(filepath.Join(dir, "21")))
	s.AwaitProcesses([]int{21}, time.Minute)
	got, _ := s.Known(21)
	if diff := cmp.Diff(SeenProcess{Comm: "worker", Cmdline: "worker\x0021\x00", Cgroup: "/a/b", ParentComm: "kthreadd", PPID: 2, Started: 7 * time.Second}, got, cmpopts.IgnoreTypes(Trail{})); diff != "" {
		t.Error(diff)
	}
}

func TestCommandLinesAreLeftAloneWhileTheNodeIsShort(t *testing.T) {
	dir, s := madeUp(t)
	for i, step := range []struct {
		percentAvailable int
		want             string
	}{{1, ""}, {5, "title 1"}, {5, "title 1"}, {1, "title 1"}, {50, "title 4"}} {
		write(t, dir, "meminfo", fmt.Sprintf("MemTotal: 100000000 kB\nMemFree: 0 kB\nMemAvailable: %d000000 kB\n", step.percentAvailable))
		write(t, dir, "21/cmdline", fmt.Sprint("title ", i))
		s.AwaitProcesses([]int{21}, time.Minute)
		if p, _ := s.Known(21); p.Comm != "worker" || p.Cmdline != step.want {
			t.Errorf("step %d: got %+v, want the command line %q", i, p, step.want)
		}
	}
}

func TestTheReadingOfAnEmptiedCgroupIsKeptAndMarked(t *testing.T) {
	dir, s := madeUp(t)
	before := s.Await("/a", time.Minute)
	for pid := 11; pid < 22; pid += 2 {
		must(t, os.RemoveAll(filepath.Join(dir, fmt.Sprint(pid))))
	}
	if after := s.Await("/a", time.Minute); before.Emptied || !after.Emptied || after.Count != 6 {
		t.Errorf("got %+v, and then %+v", before, after)
	}
}

func TestAScanReadsOnlyATitleAgainAtOnce(t *testing.T) {
	dir, s := madeUp(t)
	for _, doing := range []string{"idle", "SELECT"} {
		write(t, dir, "20/cmdline", "worker "+doing)
		write(t, dir, "21/cmdline", "postgres: app shop [local] "+doing)
		s.Await("/", time.Minute)
	}
	plain, _ := s.Known(20)
	if titled, _ := s.Known(21); plain.Cmdline != "worker idle" || !strings.HasSuffix(titled.Cmdline, "SELECT") {
		t.Errorf("got %q and %q", plain.Cmdline, titled.Cmdline)
	}
}

func TestASlowScanIsNotRepeatedForOneWhoCannotWait(t *testing.T) {
	_, s := madeUp(t)
	s.keep("/", &ProcessList{At: time.Now(), took: time.Hour, Count: 5000})
	if hurried, patient := s.Await("/", time.Minute), s.Await("/", 2*time.Hour); hurried.Count != 5000 || patient.Count != 12 {
		t.Errorf("got %d and %d processes", hurried.Count, patient.Count)
	}
}

func TestSeedingWaitsForMemory(t *testing.T) {
	dir, _ := madeUp(t)
	write(t, dir, "meminfo", "MemTotal: 1000000 kB\nMemFree: 0 kB\nMemAvailable: 100 kB\n")
	var freed atomic.Bool
	time.AfterFunc(50*time.Millisecond, func() {
		freed.Store(true)
		_ = os.Remove(filepath.Join(dir, "meminfo"))
	})
	seeded := 0
	EachCmdline(t.Context(), dir, func(int, uint64, string) {
		if freed.Load() {
			seeded++
		}
	})
	if seeded != 12 {
		t.Errorf("%d of 12 processes were read once there was memory", seeded)
	}
}

func TestBlockedReadCostsOneValue(t *testing.T) {
	dir, s := madeUp(t)
	pipe := filepath.Join(dir, "21/cmdline")
	must(t, os.Remove(pipe))
	must(t, unix.Mkfifo(pipe, 0o600))
	writer, err := os.OpenFile(pipe, os.O_RDWR, 0)
	must(t, err)
	defer writer.Close()

	r := s.Await("/", time.Minute)
	if p, _ := s.Known(21); r.Tasks[0].PID != 21 || r.Tasks[0].Cmdline != "" || r.Tasks[1].Cmdline == "" || p.Started == 0 {
		t.Errorf("got %+v and %+v", r.Tasks[:2], p)
	}
	var pids []int
	EachCmdline(t.Context(), dir, func(pid int, ticks uint64, _ string) {
		if ticks == 700 {
			pids = append(pids, pid)
		}
	})
	if len(pids) != 11 || slices.Contains(pids, 21) {
		t.Errorf("yielded %v", pids)
	}
}

func TestResolve(t *testing.T) {
	for _, c := range [][3]string{
		{"/", "/", "/"}, {"/", "/a", "/a"}, {"/pods/me", "/../you", "/pods/you"}, {"/pods/me", "/../..", "/"},
		{"/", "/../outside", ""}, {"", "/a", ""}, {"/a", "", ""},
	} {
		if got := resolve(c[0], c[1]); got != c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestNamespacesUp(t *testing.T) {
	for status, want := range map[string]int{"Name:\ta\nNStgid:\t812\nNSpid:\t812\n": 0, "Name:\ta\nNStgid:\t812\t40\t1\nNSpid:\t1\n": 2, "": 0} {
		dir := t.TempDir()
		write(t, dir, "self/status", status)
		if got := proc.NamespacesUp(dir); got != want || proc.HasOwnPIDs(dir) != (want == 0 && status != "") {
			t.Errorf("%q gives %d and %t", status, got, proc.HasOwnPIDs(dir))
		}
	}
}

func TestANodeWithoutACgroupNamespaceHasItsOwnPaths(t *testing.T) {
	dir, _ := madeUp(t)
	c := &cgroups{dir: dir, hierarchy: &cgroupfs.Hierarchy{Layout: cgroupfs.V2, MountRoot: "/a"}}
	if inside, outside := c.of(11), c.of(10); inside != "/b" || outside != "" {
		t.Errorf("got %q and %q", inside, outside)
	}
}

func TestSlabsAndSegments(t *testing.T) {
	dir, _ := madeUp(t)
	write(t, dir, "slabinfo", "slabinfo - version: 2.1\n# name\n"+
		"small 1 1 8 1 1 : tunables 0 0 0 : slabdata 1 1 0\ndentry 9 9 192 21 2 : tunables 0 0 0 : slabdata 5 5 0\n")
	if got := Slabs(dir); len(got) != 2 || got[0] != (event.SlabCache{Name: "dentry", Bytes: 10 * uint64(os.Getpagesize())}) {
		t.Errorf("got %+v", got)
	}
	write(t, dir, "sysvipc/shm", "key shmid perms\n"+
		"0 1 600 9999 10 10 1 0 0 0 0 0 0 0 100 0\n-2 7 600 9999 99 99 0 0 0 0 0 0 0 0 200 50\n")
	want := []event.Segment{
		{ID: 7, Key: "0xfffffffe", Bytes: 250, CreatorPID: 99, CreatorGone: true},
		{ID: 1, Key: "0x00000000", Bytes: 100, Attached: 1, CreatorPID: 10},
	}
	if diff := cmp.Diff(want, Segments(dir)); diff != "" {
		t.Error(diff)
	}
}

func TestCommandLinesAreNotReadWhenTheyAreOff(t *testing.T) {
	dir, _ := madeUp(t)
	s := NewScanner(dir, &cgroupfs.Hierarchy{Layout: cgroupfs.V2}, false)
	defer s.Close()
	s.Await("/", time.Minute)
	if got, known := s.Known(21); !known || got.Cmdline != "" || got.Started == 0 {
		t.Errorf("got %+v", got)
	}
}
