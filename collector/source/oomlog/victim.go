package oomlog

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// cutReason takes off the words with which the kernel says what ran out, as in "Out of memory: ".
func cutReason(text string) (cause mem.Cause, rest string) {
	switch {
	case strings.HasPrefix(text, "Out of memory"):
		cause = mem.CauseHost
	case strings.HasPrefix(text, "Memory cgroup out of memory: "):
		cause = mem.CauseLimit
	case strings.HasPrefix(text, "No available memory (MPOL_BIND): "):
		cause = mem.CauseNUMA
	default:
		return mem.CauseUnknown, text
	}
	_, rest, _ = strings.Cut(text, ": ")
	return cause, rest
}

// NamesVictim says whether a sentence is the kernel's line of a kill.
func NamesVictim(text string) bool {
	_, rest := cutReason(text)
	return parseKill(rest, true) != nil
}

// parseChoice reads "Kill process PID (COMM) score N or sacrifice child", which
// kernels before 5.1 print ahead of the kill. It returns nil for any other text.
func parseChoice(text string) *event.Process {
	rest, found := strings.CutPrefix(text, "Kill process ")
	if !found {
		rest, found = strings.CutPrefix(text, "kill process ")
	}
	digits, rest, _ := strings.Cut(rest, " (")
	pid, err := strconv.Atoi(digits)
	end := strings.LastIndex(rest, ") score ")
	if !found || err != nil || end < 0 {
		return nil
	}
	return &event.Process{PID: pid, Comm: shortName(rest[:end])}
}

// parseKill reads "Killed process PID (COMM) total-vm:…" as a decision with one victim, and
// returns nil for any other text. Red Hat's kernels put ", UID N," before or after the name.
// The line of 2.6.32 ends at the name, and is taken only if the kernel has announced a kill.
func parseKill(text string, announced bool) *Decision {
	rest, killed := strings.CutPrefix(text, "Killed process ")
	head, rest, _ := strings.Cut(rest, " (")
	digits, _, _ := strings.Cut(head, ",")
	pid, err := strconv.Atoi(digits)
	end := max(strings.LastIndex(rest, ") total-vm:"), strings.LastIndex(rest, "), UID "), strings.LastIndex(rest, ") vsz:"))
	if end < 0 && announced {
		end = strings.LastIndexByte(rest, ')')
	}
	if !killed || err != nil || end < 0 {
		return nil
	}
	victim := event.Victim{Process: event.Process{PID: pid, Comm: shortName(rest[:end])}}
	sizes := rest[end:]
	victim.AnonBytes, victim.ShmemBytes = sizeAfter(sizes, "anon-rss:"), sizeAfter(sizes, "shmem-rss:")
	victim.PageTableBytes = sizeAfter(sizes, "pgtables:")
	if file := sizeAfter(sizes, "file-rss:"); file != nil && victim.AnonBytes != nil {
		victim.RSSBytes = new(*victim.AnonBytes + *file + mem.OrZero(victim.ShmemBytes))
	}
	if uid, err := strconv.ParseUint(cmp.Or(valueAfter(sizes, "UID:"), valueAfter(sizes, "UID "), valueAfter(head, "UID ")), 10, 32); err == nil {
		victim.UID = new(uint32(uid))
	}
	if adjustment, err := strconv.Atoi(valueAfter(sizes, "oom_score_adj:")); err == nil {
		victim.OOMScoreAdj = &adjustment
	}
	return &Decision{
		Victims: []event.Victim{victim}, Kills: 1, AnonBytes: mem.OrZero(victim.AnonBytes),
		virtualBytes: mem.OrZero(cmp.Or(sizeAfter(sizes, "total-vm:"), sizeAfter(sizes, "vsz:"))),
	}
}

// shortName copies a process's name, so that it does not keep its whole line in memory. The
// kernel's limit is 15 bytes, and a log may have written each as an escape of four.
func shortName(comm string) string { return strings.Clone(comm[:min(len(comm), 4*commLength)]) }
