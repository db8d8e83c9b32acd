package oomlog

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// reportLine reads what is of use in the report that comes before a kill.
func (p *Parser) reportLine(text string) {
	var usage, limit uint64
	report := p.report
	switch {
	case strings.HasPrefix(text, "CPU: ") && report.Trigger != nil && report.Trigger.PID == 0:
		_, rest, _ := strings.Cut(text, " PID: ")
		_, _ = fmt.Sscanf(rest, "%d", &report.Trigger.PID)
	case strings.HasPrefix(text, "memory: usage "):
		if _, err := fmt.Sscanf(text, "memory: usage %dkB, limit %dkB,", &usage, &limit); err == nil {
			report.DomainMemory.UsageBytes = new(usage << 10)
			if limit < 1<<52 {
				report.DomainMemory.LimitBytes = new(limit << 10)
			}
		}
	case strings.HasPrefix(text, "Memory cgroup stats for /"):
		p.inStats = true
	case strings.HasPrefix(text, "oom-kill:constraint="):
		report.summary(text)
	}
}

// statLines reads the domain's memory.stat, which some kernels log as one message
// and others line by line. It returns false for the first line after it.
func (p *Parser) statLines(text string) bool {
	memory := &p.report.DomainMemory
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
func (d *Decision) summary(text string) {
	constraint, _, _ := strings.Cut(strings.TrimPrefix(text, "oom-kill:constraint="), ",")
	if d.Cause == source.CauseUnknown && (constraint == "CONSTRAINT_CPUSET" || constraint == "CONSTRAINT_MEMORY_POLICY") {
		d.Cause = source.CauseNUMA
	}
	if len(text) > longestWholeLine || strings.Count(text, ",task_memcg=") != 1 || strings.Count(text, ",task=") != 1 ||
		strings.Count(text, ",oom_memcg=")+strings.Count(text, ",global_oom") != 1 {
		return
	}
	before, rest, _ := strings.Cut(text, ",task_memcg=")
	if cgroup, _, whole := strings.Cut(rest, ",task="); whole && strings.HasPrefix(cgroup, "/") {
		d.Cgroup = cgroup
		_, d.Domain, _ = strings.Cut(before, ",oom_memcg=")
	}
}

// parseKill reads "…: Killed process PID (COMM) total-vm:…, UID:… oom_score_adj:…"
// as a decision with one victim. It returns nil for any other line.
func parseKill(text string) *Decision {
	_, rest, _ := strings.Cut(text, ": ")
	rest, killed := strings.CutPrefix(rest, "Killed process ")
	number, rest, _ := strings.Cut(rest, " (")
	end := strings.LastIndex(rest, ") total-vm:")
	pid, err := strconv.Atoi(number)
	if !killed || err != nil || end < 0 {
		return nil
	}
	victim := event.Victim{Process: event.Process{PID: pid, Comm: rest[:end]}}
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
	return &Decision{Victims: []event.Victim{victim}, Kills: 1, AnonBytes: anon << 10, virtualBytes: total << 10}
}
