package notify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// FuzzKernelLog checks what the matcher relies on. An empty line finishes the decisions, as matching does.
func FuzzKernelLog(f *testing.F) {
	for _, name := range []string{"own", "limited-groups", "limited-sysrq"} {
		f.Add(strings.Join(capture(f, "6.1-v2", name).records, ""))
	}
	f.Add(strings.Join(capture(f, "6.1-v2", "limited-groups").records, "\n"))
	f.Fuzz(func(t *testing.T, log string) {
		var p oomlog.Parser
		var held []*oomlog.Decision
		var kills uint64
		for record := range strings.Lines(log + "\n\n") {
			if line, fromKernel, ok := proc.ParseKernelLine(record); ok && fromKernel {
				if begun, _ := p.Line(line.Text, line.Stamp); begun != nil {
					held = append(held, begun)
				}
			}
			if record != "\n" {
				continue
			}
			for _, d := range held {
				p.Finish(d)
				kills += d.Kills
				if (!d.Continues && len(d.Processes()) == 0) || d.Kills < uint64(len(d.Victims)) {
					t.Fatalf("%d victims in %d kills", len(d.Victims), d.Kills)
				}
			}
			held = nil
		}
		if lines := strings.Count(log, "\n") + 1; kills > uint64(lines) {
			t.Fatalf("%d kills from %d lines", kills, lines)
		}
	})
}

// FuzzKernelLogNames shows that a workload's names are read rightly or not at all, and add no kill.
func FuzzKernelLogNames(f *testing.F) {
	f.Add("hog", "pod/app")
	f.Add("Out of memory: ", "x,task_memcg=/own")
	f.Add(") total-vm:\n\\x", "a,task=b,global_oom")
	f.Fuzz(func(t *testing.T, comm, name string) {
		const commLength = 15
		comm, cgroup := comm[:min(len(comm), commLength)], "/"+name
		got, pids := gist(parse(
			kernelRecord("%s invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0", comm),
			kernelRecord("CPU: 1 PID: 7 Comm: %s Not tainted", comm),
			kernelRecord("Memory cgroup stats for %s:", cgroup),
			kernelRecord("oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=%s,task_memcg=%[1]s,task=%s,pid=7,uid=0", cgroup, comm),
			kernelRecord("Memory cgroup out of memory: Killed process 7 (%s) total-vm:8kB, anon-rss:4kB, file-rss:0kB, shmem-rss:0kB", comm),
		))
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
