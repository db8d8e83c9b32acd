package notify

import (
	"fmt"
	"strings"
	"testing"
)

// FuzzKernelLog checks what settling relies on. An empty line takes the decisions, as settling does.
func FuzzKernelLog(f *testing.F) {
	for _, name := range []string{"own", "limited-groups", "limited-sysrq"} {
		f.Add(strings.Join(capture(f, "6.1-v2", name).records, ""))
	}
	f.Add(killLine(1, 0) + groupKillLine + "\n" + killLine(1, 0) + killLine(2, 0) + groupKillLine)
	f.Fuzz(func(t *testing.T, log string) {
		var p logParser
		var visits uint64
		for record := range strings.Lines(log + "\n\n") {
			if p.feed([]string{record}); record != "\n" {
				continue
			}
			for _, d := range p.decisions {
				if visits += d.visits; (!d.reported && len(d.victims) == 0) || d.visits < uint64(len(d.victims)) {
					t.Fatalf("%d victims in %d visits", len(d.victims), d.visits)
				}
			}
			p.decisions = nil
		}
		if lines := strings.Count(log, "\n") + 1; visits > uint64(lines) {
			t.Fatalf("%d visits from %d lines", visits, lines)
		}
	})
}

// FuzzKernelLogNames shows that a workload's names are read rightly or not at all, and add no kill.
func FuzzKernelLogNames(f *testing.F) {
	f.Add("hog", "pod/app")
	f.Add("Out of memory: ", "x,task_memcg=/own")
	f.Add(") total-vm:\n\\x", "a,task=b,global_oom")
	f.Fuzz(func(t *testing.T, comm, name string) {
		comm, cgroup := comm[:min(len(comm), commLength)], "/"+name
		got, pids := parse(
			kernelRecord("%s invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0", comm),
			kernelRecord("CPU: 1 PID: 7 Comm: %s Not tainted", comm),
			kernelRecord("Memory cgroup stats for %s:", cgroup),
			kernelRecord("oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=%s,task_memcg=%[1]s,task=%s,pid=7,uid=0", cgroup, comm),
			kernelRecord("Memory cgroup out of memory: Killed process 7 (%s) total-vm:8kB, anon-rss:4kB, file-rss:0kB, shmem-rss:0kB", comm),
		).gist()
		if len(got) != 1 || len(pids) != 1 || pids[0] != 7 || got[0].Victims[0] != comm || got[0].Cgroup != got[0].Domain ||
			(got[0].Cgroup != "" && got[0].Cgroup != cgroup) {
			t.Fatalf("got %+v with pids %v", got, pids)
		}
	})
}

// kernelRecord escapes a line as /dev/kmsg does.
func kernelRecord(format string, names ...any) string {
	record := []byte("6,1,0,-;")
	for _, b := range fmt.Appendf(nil, format, names...) {
		if b < ' ' || b > '~' || b == '\\' {
			record = fmt.Appendf(record, `\x%02x`, b)
		} else {
			record = append(record, b)
		}
	}
	return string(record) + "\n"
}
