package oomlog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// CutLine is Line for a line of an excerpt whose end is missing. Its last word may be part of a longer
// one, so that gives no figure and no name, and a list that lacks figures is not added up.
func (p *Parser) CutLine(text string, stamp time.Duration) (begun *Decision, active bool) {
	p.cut = true
	defer func() { p.cut = false }()
	// These two have no spaces to cut at, and their readers know how they end.
	if strings.HasPrefix(text, summaryStart) || strings.HasPrefix(text, statsStart) {
		return p.Line(text, stamp)
	}
	end := strings.LastIndexAny(text, " \n")
	if strings.HasSuffix(text, ",") {
		end = len(text)
	}
	if strings.HasSuffix(text[:max(end, 0)], invokedKey+":") {
		return p.Line(text[:end]+" gfp_mask=", stamp)
	}
	return p.Line(text[:max(end, 0)], stamp)
}

// readCut is read for such a line.
func (r *report) readCut(text string) bool {
	switch {
	case strings.HasPrefix(text, summaryStart):
		r.summarised = true
		// Every field that is used has another after it.
		if end := strings.LastIndexByte(text, ','); end >= 0 {
			field, _, _ := strings.Cut(text[end:], "=")
			r.readCutSummary(text[:end] + field + "=")
		}
		return true
	case strings.HasPrefix(text, statsStart):
		r.cgroup.readCutHeading(strings.TrimPrefix(text, statsStart))
		return true
	case strings.HasPrefix(text, "Task in /"):
		r.cause = mem.CauseLimit
		return true
	case strings.HasPrefix(text, "["):
		r.tasks.readCut(text)
		return true
	case strings.Contains(text, " free:") || strings.Contains(text, " active_anon:"):
		r.node.damaged = true
	}
	return r.read(text)
}

func (r *report) readCutSummary(text string) {
	// The list of NUMA nodes may be cut, and on some kernels only what follows it tells a cgroup's limit from the host.
	if strings.Contains(text, "=CONSTRAINT_MEMCG,") || strings.Contains(text, ",oom_memcg=") || strings.Contains(text, ",global_oom") {
		r.readSummary(text)
		return
	}
	if constraint := valueAfter(text, "constraint="); constraint == "CONSTRAINT_CPUSET" || constraint == "CONSTRAINT_MEMORY_POLICY" {
		r.cause = cmp.Or(r.cause, mem.CauseNUMA)
	}
}

// readCutHeading keeps the start of the domain's path, and those statistics that are whole.
func (c *cgroupMemory) readCutHeading(text string) {
	text = strings.TrimLeft(text, " ")
	switch end := strings.LastIndexByte(text, '\n'); {
	case end >= 0:
		c.readHeading(text[:end])
	case c.path == "" && !strings.Contains(text, ": "):
		c.path, c.pathCut = cmp.Or(strings.TrimRight(text, ">…$:"), "/"), true
	default:
		c.damaged = true
	}
}

// readCut lists no process, for want of the names. The columns that are left can still describe the victim.
func (t *taskTable) readCut(text string) {
	pid, rest, _ := strings.Cut(text[1:], "]")
	if isHeading(text) {
		*t = taskTable{columns: strings.Fields(rest)}
		t.columns = t.columns[:max(slices.Index(t.columns, "rss"), slices.Index(t.columns, "rss_shmem"))+1]
	} else if r, _, ok := t.parseSizes(rest); ok && !t.headed && t.has("rss") {
		r.tid, _ = strconv.Atoi(strings.TrimSpace(pid))
		t.add(r)
	}
	t.seen = true
	t.damaged++
}

// parseCutKill reads "Killed process PID" where the name is lost, and takes that from the report if it can.
func (r *report) parseCutKill(text string) *Decision {
	rest, killed := strings.CutPrefix(text, "Killed process ")
	pid, err := strconv.Atoi(valueAfter(rest, ""))
	if !killed || err != nil {
		return nil
	}
	victim := event.Victim{Process: event.Process{PID: pid}}
	if r != nil && r.chosen != nil && r.chosen.PID == pid {
		victim.Comm = r.chosen.Comm
	}
	return &Decision{Victims: []event.Victim{victim}, Kills: 1}
}
