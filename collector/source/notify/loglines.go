package notify

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// reportLine reads what is of use in the report that comes before a kill.
func (p *logParser) reportLine(text string) {
	var usage, limit uint64
	report := p.report
	switch {
	case strings.HasPrefix(text, "CPU: ") && report.trigger != nil && report.trigger.PID == 0:
		_, rest, _ := strings.Cut(text, " PID: ")
		_, _ = fmt.Sscanf(rest, "%d", &report.trigger.PID)
	case strings.HasPrefix(text, "memory: usage "):
		if _, err := fmt.Sscanf(text, "memory: usage %dkB, limit %dkB,", &usage, &limit); err == nil {
			report.domainMemory.UsageBytes = new(usage << 10)
			if limit < 1<<52 {
				report.domainMemory.LimitBytes = new(limit << 10)
			}
		}
	case strings.HasPrefix(text, "Memory cgroup stats for /"):
		p.inStats = true
	case strings.HasPrefix(text, "oom-kill:constraint="):
		report.summary(text)
	}
}

// statLines reads the domain's memory.stat, which is one record or one for each
// line. It returns false for the first record after it.
func (p *logParser) statLines(text string) bool {
	memory := &p.report.domainMemory
	fields := map[string]**uint64{
		"anon": &memory.AnonBytes, "file": &memory.FileBytes, "shmem": &memory.ShmemBytes,
		"kernel": &memory.KernelBytes, "sock": &memory.SocketBytes, "file_dirty": &memory.DirtyBytes,
	}
	p.inStats = false
	for line := range strings.SplitSeq(text, "\n") {
		key, value, _ := strings.Cut(line, " ")
		n, err := strconv.ParseUint(value, 10, 64)
		if err != nil {
			break
		}
		p.inStats = true
		if field := fields[key]; field != nil {
			*field = &n
		} else if key == "inactive_file" && memory.UsageBytes != nil {
			memory.WorkingSetBytes = source.WorkingSet(*memory.UsageBytes, &n)
		}
	}
	return p.inStats
}

// summary reads "oom-kill:constraint=…,cpuset=…,oom_memcg=/a,task_memcg=/a/b,task=…,pid=…,uid=…".
func (d *decision) summary(text string) {
	constraint, _, _ := strings.Cut(strings.TrimPrefix(text, "oom-kill:constraint="), ",")
	if d.cause == source.CauseUnknown && (constraint == "CONSTRAINT_CPUSET" || constraint == "CONSTRAINT_MEMORY_POLICY") {
		d.cause = source.CauseNUMA
	}
	if len(text) > longestWholeLine || strings.Count(text, ",task_memcg=") != 1 || strings.Count(text, ",task=") != 1 ||
		strings.Count(text, ",oom_memcg=")+strings.Count(text, ",global_oom") != 1 {
		return
	}
	before, rest, _ := strings.Cut(text, ",task_memcg=")
	if cgroup, _, whole := strings.Cut(rest, ",task="); whole && strings.HasPrefix(cgroup, "/") {
		d.cgroup = cgroup
		_, d.domain, _ = strings.Cut(before, ",oom_memcg=")
	}
}

// parseVictim reads "…: Killed process PID (COMM) total-vm:…, UID:… oom_score_adj:…".
func parseVictim(text string) (victim event.Victim, space addressSpace, ok bool) {
	_, rest, _ := strings.Cut(text, ": ")
	rest, killed := strings.CutPrefix(rest, "Killed process ")
	pid, rest, _ := strings.Cut(rest, " (")
	end := strings.LastIndex(rest, ") total-vm:")
	var err error
	if victim.PID, err = strconv.Atoi(pid); !killed || err != nil || end < 0 {
		return victim, space, false
	}
	victim.Comm = rest[:end]
	var total, anon, file, shmem, tables uint64
	var uid uint32
	var adjustment int
	n, _ := fmt.Sscanf(rest[end:], ") total-vm:%dkB, anon-rss:%dkB, file-rss:%dkB, shmem-rss:%dkB, UID:%d pgtables:%dkB oom_score_adj:%d",
		&total, &anon, &file, &shmem, &uid, &tables, &adjustment)
	if n >= 4 {
		victim.RSSBytes = new((anon + file + shmem) << 10)
	}
	if n == 7 {
		victim.UID, victim.OOMScoreAdj = &uid, &adjustment
	}
	return victim, addressSpace{total << 10, anon << 10}, true
}
