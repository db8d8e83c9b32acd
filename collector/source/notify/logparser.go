package notify

import (
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

const (
	commLength = 15
	// A line this long may have been split where a workload's own text ends it.
	longestWholeLine = 960
	// groupPause is the longest silence between the lines of one group kill.
	groupPause = 500 * time.Millisecond
	maxVictims = 1024
	// maxDecisions bounds what is held. What is dropped shows as a gap.
	maxDecisions = 4096
)

// logParser gathers decisions from the kernel log. Names in it are chosen by
// workloads, so a line that could be read in two ways gives no names.
type logParser struct {
	decisions []*decision
	// report is the one being printed; last is the latest with a victim.
	report, last *decision
	inStats      bool
	sysRqStamp   time.Duration
	lastCause    source.Cause
	// lines counts the lines that were part of a decision.
	lines, dropped uint64
}

func (p *logParser) lostRecords() { p.report, p.last, p.inStats = nil, nil, false }

func (p *logParser) record(record string, now time.Time) {
	text, stamp, ok := parseRecord(record)
	if !ok || (p.inStats && p.statLines(text)) {
		return
	}
	comm, details, invoked := strings.Cut(text, " invoked oom-killer: gfp_mask=")
	switch {
	case invoked && len(comm) <= commLength:
		p.report = &decision{trigger: &event.Process{Comm: comm}}
		if strings.Contains(details, ", order=-1,") {
			p.report.cause, p.report.trigger = source.CauseSysRq, nil
		}
	case text == "sysrq: Manual OOM execution":
		p.sysRqStamp = stamp
	case strings.HasPrefix(text, "Out of memory"):
		p.killed(text, source.CauseHost, stamp, now)
	case strings.HasPrefix(text, "Memory cgroup out of memory: "):
		p.killed(text, source.CauseLimit, stamp, now)
	case strings.HasPrefix(text, "Tasks in /") && p.last != nil:
		p.groupLine(text, stamp, now)
	case p.report != nil:
		p.reportLine(text)
	default:
		return
	}
	p.lines++
}

func (p *logParser) killed(text string, cause source.Cause, stamp time.Duration, now time.Time) {
	victim, space, ok := parseVictim(text)
	if !ok {
		// The chosen task was already exiting, so its report leads to no kill.
		p.report = nil
		return
	}
	d := p.last
	line := &decision{seen: now, stamp: stamp, cause: cause, victims: []event.Victim{victim}, visits: 1, space: space}
	if p.report != nil || d == nil || !d.isGroup || stamp-d.lastStamp > groupPause || cause != p.lastCause {
		d = p.begin(cause, stamp, now)
		d.space = space
	} else {
		d = p.reopen(now)
		d.later = append(d.later[max(0, len(d.later)-maxVictims):], line)
	}
	p.lastCause, d.lastStamp = cause, stamp
	d.visits++
	switch {
	case slices.ContainsFunc(d.victims, func(v event.Victim) bool { return v.PID == victim.PID }):
	case len(d.victims) < maxVictims:
		d.victims = append(d.victims, victim)
	default:
		d.omitted++
	}
}

func (p *logParser) begin(cause source.Cause, stamp time.Duration, now time.Time) *decision {
	d := p.report
	if d == nil {
		d = &decision{}
		if cause == source.CauseHost && p.sysRqStamp != 0 && stamp-p.sysRqStamp < time.Second {
			d.cause = source.CauseSysRq
		}
	}
	if d.cause == source.CauseUnknown {
		d.cause = cause
	}
	d.seen, d.stamp, p.report, p.sysRqStamp = now, stamp, nil, 0
	p.hold(d)
	return d
}

func (p *logParser) hold(d *decision) {
	if p.last = d; len(p.decisions) < maxDecisions {
		p.decisions = append(p.decisions, d)
	} else {
		p.dropped++
	}
}

// reopen returns the last decision, or a stand-in for the rest of it if it was taken.
func (p *logParser) reopen(now time.Time) *decision {
	if last := p.last; len(p.decisions) == 0 || p.decisions[len(p.decisions)-1] != last {
		p.hold(&decision{seen: now, reported: true, cgroup: last.cgroup, group: last.group, isGroup: last.isGroup})
	}
	return p.last
}

// groupLine follows the chosen victim's line. If a group kill is already open,
// that line was therefore the start of another.
func (p *logParser) groupLine(text string, stamp time.Duration, now time.Time) {
	d := p.reopen(now)
	if d.isGroup && len(d.later) > 0 {
		d = d.disown(1)[0]
		p.hold(d)
	}
	d.isGroup, d.lastStamp = true, stamp
	group, whole := strings.CutSuffix(strings.TrimPrefix(text, "Tasks in "), " are going to be killed due to memory.oom.group set")
	if whole && len(text) <= longestWholeLine {
		d.group = group
	}
}
