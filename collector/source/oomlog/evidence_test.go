package oomlog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// The reports here are written by hand, in the formats of kernels that no guest runs.

func mib(n uint64) *uint64 { return new(n << 20) }

func onlyKill(t *testing.T, text string) *source.Kill {
	t.Helper()
	decisions := parse(strings.Split(text, "\n")...).decisions
	if len(decisions) != 1 {
		t.Fatalf("got %d decisions", len(decisions))
	}
	return decisions[0].Kill()
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

const oldCgroupReport = `worker invoked oom-killer: gfp_mask=0xd0, order=0, oom_score_adj=0
worker cpuset=/ mems_allowed=0
CPU: 2 PID: 41 Comm: worker Not tainted 3.10.0 #1
Task in /pod/app killed as a result of limit of /pod
memory: usage 102400kB, limit 102400kB, failcnt 7
memory+swap: usage 122880kB, limit 122880kB, failcnt 0
kmem: usage 2048kB, limit 9007199254740988kB, failcnt 0
Memory cgroup stats for /pod: cache:0KB rss:0KB swap:0KB inactive_file:0KB active_file:0KB unevictable:0KB
Memory cgroup stats for /pod/app: cache:1024KB rss:61440KB swap:20480KB inactive_file:1024KB active_file:0KB unevictable:0KB
Memory cgroup stats for /pod/side: cache:30720KB rss:7168KB swap:0KB inactive_file:0KB active_file:0KB unevictable:0KB
[ pid ]   uid  tgid total_vm      rss nr_ptes swapents oom_score_adj name
[   30]     0    30     1000      112       4        0             0 side car
[   40]    33    40     2000      976      16      320           500 worker
Memory cgroup out of memory: Kill process 41 (worker) score 900 or sacrifice child
Killed process 40 (worker), UID 33, total-vm:128000kB, anon-rss:61440kB, file-rss:1024kB, shmem-rss:0kB`

func TestAnOldCgroupReportWithLargePages(t *testing.T) {
	kill := onlyKill(t, oldCgroupReport)
	footprint := event.Footprint{AnonBytes: mib(60), ShmemBytes: mib(0), SwapBytes: mib(20), PageTableBytes: mib(1)}
	worker := event.Process{PID: 40, Comm: "worker", Cgroup: "/pod/app"}
	expect(t, "victims", kill.Victims, []event.Victim{{Process: worker, UID: new(uint32(33)), RSSBytes: mib(61), OOMScoreAdj: new(500), Footprint: footprint}})
	expect(t, "domain", kill.Memory[kill.Domain], event.Memory{UsageBytes: mib(100), LimitBytes: mib(100), WorkingSetBytes: mib(99), Split: event.Split{
		AnonBytes: mib(67), FileBytes: mib(31), ShmemBytes: mib(30), KernelBytes: mib(2), SwapBytes: mib(20), LockedBytes: mib(0), SplitRead: event.AtKill,
	}})
	expect(t, "the victim's cgroup", kill.Memory["/pod/app"].UsageBytes, mib(61))
	expect(t, "swap limit", kill.SwapLimit, mib(20))
	expect(t, "largest task", kill.Tasks[0].ProcessUsage, event.ProcessUsage{Process: worker, RSSBytes: 61 << 20, OOMScoreAdj: new(500), Footprint: footprint})
	expect(t, "groups", kill.Groups, []mem.Group{
		{ProcessGroup: event.ProcessGroup{Comm: "worker", Cgroup: "/pod/app", Count: 1, Bytes: 81 << 20}},
		{ProcessGroup: event.ProcessGroup{Comm: "side car", Count: 1, Bytes: 7 << 20}},
	})
	if kill.Cause != mem.CauseLimit || kill.Trigger.PID != 41 || kill.Node != nil || kill.Allocation != nil {
		t.Errorf("got %+v", kill)
	}
}

func TestVersion1TotalsComeBeforeACgroupsOwn(t *testing.T) {
	stats := "cache 0\nrss 0\nshmem 0\nswap 0\ntotal_cache 2097152\ntotal_rss 5242880\ntotal_shmem 1048576\ntotal_swap 0"
	memory := parse(reportLines[:3]...).feed("Memory cgroup stats for /pod:", stats, reportLines[3], killLine(7)).decisions[0].DomainMemory
	expect(t, "split", memory.Split, event.Split{AnonBytes: mib(5), FileBytes: mib(2), ShmemBytes: mib(1), SwapBytes: mib(0), SplitRead: event.AtKill})
}

const oldHostReport = `db invoked oom-killer: gfp_mask=0xd4, order=2, oomkilladj=0
db cpuset=/ mems_allowed=0-1
Pid: 8, comm: db Not tainted 2.6.32 #1
Mem-Info:
active_anon:128000 inactive_anon:25600 isolated_anon:0
 active_file:256 inactive_file:256 isolated_file:0
 unevictable:0 dirty:256 writeback:0 unstable:0
 free:2560 slab_reclaimable:256 slab_unreclaimable:51200
 mapped:0 shmem:25600 pagetables:512 bounce:0
Node 0 DMA32 free:4096kB active_anon:409600kB inactive_anon:0kB shmem:0kB present:524288kB kernel_stack:1024kB
Node 1 Normal free:6144kB active_anon:102400kB inactive_anon:102400kB shmem:102400kB present:524288kB kernel_stack:0kB
Node 0 DMA32: 1024*4kB 0*8kB 0*16kB = 4096kB
Node 1 hugepages_total=50 hugepages_free=40 hugepages_surp=0 hugepages_size=2048kB
26368 total pagecache pages
256 pages in swap cache
Free swap  = 1024kB
Total swap = 10240kB
262144 pages RAM
6144 pages reserved
Unreclaimable slab info:
Name                      Used          Total
small                   1000KB       1024KB
kmalloc-64            190000KB     194560KB
[ pid ]   uid  tgid total_vm      rss cpu oom_adj name
[    7]     0     7   130000   128000   0       0 db
[    8]     0     7   130000   128000   1       0 db
Out of memory: kill process 7 (db) score 5000 or a child
Killed process 7 (db)`

func TestAnOldHostReport(t *testing.T) {
	kill := onlyKill(t, oldHostReport)
	expect(t, "node", kill.Node, &mem.Node{
		SizeBytes: 1000 << 20, FreeBytes: 10 << 20, SwapTotal: mib(10), UnusedHugePageBytes: mib(80), ReservedBytes: mib(24),
		Slabs: []event.SlabCache{{Name: "kmalloc-64", Bytes: 190 << 20}, {Name: "small", Bytes: 1 << 20}},
		Split: event.Split{
			AnonBytes: mib(500), FileBytes: mib(102), ShmemBytes: mib(100), KernelBytes: mib(204), DirtyBytes: mib(1), SwapBytes: mib(9),
			WritebackBytes: mib(0), LockedBytes: mib(0), PageTableBytes: mib(2), SlabBytes: mib(201), HugePageBytes: mib(100), SplitRead: event.AtKill,
		},
	})
	expect(t, "allocation", kill.Allocation, &event.Allocation{Order: 2, Zone: "DMA32"})
	expect(t, "victim's RSS", kill.Victims[0].RSSBytes, mib(500))
	if kill.Cause != mem.CauseHost || kill.TaskCount != 1 || kill.Tasks[0].SwapBytes != nil || kill.Tasks[0].OOMScoreAdj != nil {
		t.Errorf("got %+v", kill)
	}
}

func TestOldKernelsCpusetsAndSysRq(t *testing.T) {
	for _, c := range []struct {
		old, new string
		want     mem.Cause
	}{
		{"cpuset=/ mems_allowed=0-1", "cpuset=job mems_allowed=1", mem.CauseNUMA},
		{"cpuset=/ mems_allowed=0-1", "cpuset=job mems_allowed=0-1", mem.CauseHost},
		{"order=2", "nodemask=1,  order=2", mem.CauseNUMA},
		{"order=2", "nodemask=(null), order=2", mem.CauseHost},
		{"db invoked", "SysRq : Manual OOM execution\nevents/0 invoked", mem.CauseSysRq},
		{"db invoked", "SysRq : Manual OOM execution\ndb invoked", mem.CauseHost},
		{"db invoked", "events/0 invoked", mem.CauseHost},
	} {
		kill := onlyKill(t, strings.Replace(oldHostReport, c.old, c.new, 1))
		expect(t, c.new, kill.Cause, c.want)
		if c.want == mem.CauseNUMA && (kill.Node.NUMANodes != "1" || kill.Node.SizeBytes != 512<<20 || *kill.Node.Split.AnonBytes != 100<<20) {
			t.Errorf("%s: the node is %+v", c.new, kill.Node)
		}
	}
}

func TestAHugeTableIsTotalledInBoundedMemory(t *testing.T) {
	l := parse(reportLines[0], "[  pid  ]   uid  tgid total_vm      rss pgtables_bytes swapents oom_score_adj name")
	const rows = 4 * maxRows
	for pid := 1; pid <= rows; pid++ {
		name, pages := "php", 10
		if pid%2 == 0 {
			name, pages = fmt.Sprint("job", pid), 1
		}
		if pid == 4 {
			pages = 999
		}
		l.feed(fmt.Sprintf("[%7d] 0 %[1]d 2 %d 4096 0 0 %s", pid, pages, name))
	}
	if table := l.report.tasks; len(table.rows) > maxRows || len(table.names) > maxNames {
		t.Errorf("%d rows and %d names are kept", len(table.rows), len(table.names))
	}
	d := l.feed(killLine(4)).decisions[0]
	expect(t, "group", d.Groups[0].ProcessGroup, event.ProcessGroup{Comm: "php", Count: rows / 2, Bytes: rows / 2 * 10 * 4096})
	if d.TaskCount != rows || len(d.Tasks) != maxTasks || len(d.Groups) != maxGroups || d.Tasks[0].PID != 4 {
		t.Errorf("got %d tasks of %d, first %+v", len(d.Tasks), d.TaskCount, d.Tasks[0])
	}
}

func excerpt(lines ...string) (decisions []*Decision) {
	l := (&log{Parser: Parser{Excerpt: true}}).feed(lines...)
	if last := l.End(); last != nil {
		return append(l.decisions, last)
	}
	return l.decisions
}

func TestEveryCutOfAReportGivesItsKillOrLess(t *testing.T) {
	for _, text := range []string{oldCgroupReport, oldHostReport} {
		lines, whole := strings.Split(text, "\n"), onlyKill(t, text)
		for cut := 1; cut < len(lines)-1; cut++ {
			if tail := excerpt(lines[cut:]...); len(tail) != 1 || tail[0].Cause != whole.Cause || tail[0].Victims[0].PID != whole.Victims[0].PID {
				t.Errorf("from %q on: got %+v", lines[cut], tail)
			}
			if memory := excerpt(lines[cut:]...)[0].DomainMemory; memory.AnonBytes != nil {
				expect(t, "anon from "+lines[cut], memory.AnonBytes, whole.Memory[whole.Domain].AnonBytes)
			}
			head := excerpt(lines[:cut]...)
			if len(head) > 1 || cut > 4 && len(head) == 0 || len(head) == 1 && (head[0].Cause != whole.Cause || head[0].Victims != nil) {
				t.Errorf("up to %q: got %+v", lines[cut], head)
			}
			if len(head) == 1 && head[0].Tasks != nil && head[0].Tasks[0].PID != whole.Tasks[0].PID {
				t.Errorf("up to %q: the largest task is %+v", lines[cut], head[0].Tasks[0])
			}
		}
	}
}

func TestAFailedAllocationsMemoryIsNoKills(t *testing.T) {
	memory := strings.Split(oldHostReport, "\n")[3:19]
	got := excerpt(slices.Concat(memory, []string{strings.Replace(killLine(7), "Memory cgroup out", "Out", 1)}, memory)...)
	if len(got) != 1 || got[0].Node != nil {
		t.Errorf("got %+v", got)
	}
}

func TestSummariesAloneAreKills(t *testing.T) {
	got := excerpt(reportLines[3], strings.Replace(reportLines[3], "pid=7", "pid=8", 1))
	if len(got) != 2 || got[0].Victims[0].PID != 7 || got[1].Victims[0].PID != 8 || got[1].Domain != "/pod" {
		t.Errorf("got %+v", got)
	}
}

func TestAPanicIsADecisionWithoutAVictim(t *testing.T) {
	head, _, _ := strings.Cut(oldHostReport, "Out of memory")
	for end, want := range map[string]Panic{
		"Kernel panic - not syncing: Out of memory: system-wide panic_on_oom is enabled":                         PanicOnOOM,
		"Out of memory and no killable processes...\nKernel panic - not syncing: System is deadlocked on memory": PanicNoVictim,
	} {
		got := excerpt(strings.Split(head+end, "\n")...)
		if len(got) != 1 || got[0].Panic != want || got[0].Victims != nil || got[0].Cause != mem.CauseHost || got[0].Tasks[0].Comm != "db" {
			t.Errorf("%s: got %+v", end, got)
		}
	}
	expect(t, "another panic", excerpt("Kernel panic - not syncing: Attempted to kill init!"), nil)
}
