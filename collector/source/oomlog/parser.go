// Package oomlog reads the OOM killer's decisions from lines of kernel text. It
// does no I/O: the caller removes each line's prefix, and decides which lines
// really came from the kernel.
//
// Process and cgroup names in the log are chosen by workloads, so a line that
// could be read in two ways gives no names.
package oomlog

import (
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
)

// Parser turns lines into decisions. It keeps only the latest one, so its memory
// does not grow with the log. The zero value is ready to use.
type Parser struct {
	// report is the one being printed, which has no victim yet.
	report  *Decision
	inStats bool
	// latest is the last decision that Line returned, and finished says that the caller is done with it.
	latest     *Decision
	finished   bool
	lastCause  source.Cause
	sysRqStamp time.Duration
}

// Line reads one line, with its stamp on any clock that does not step. It returns
// the decision that the line began, if any, and whether the line shows the OOM
// killer at work. Later lines can change a decision until the next one begins.
func (p *Parser) Line(text string, stamp time.Duration) (begun *Decision, active bool) {
	if p.inStats && p.statLines(text) {
		return nil, false
	}
	before := p.latest
	comm, details, invoked := strings.Cut(text, " invoked oom-killer: gfp_mask=")
	switch {
	case invoked && len(comm) <= commLength:
		p.report = &Decision{Trigger: &event.Process{Comm: comm}}
		if strings.Contains(details, ", order=-1,") {
			p.report.Cause, p.report.Trigger = source.CauseSysRq, nil
		}
	case text == "sysrq: Manual OOM execution":
		p.sysRqStamp = stamp
	case strings.HasPrefix(text, "Out of memory"):
		p.killLine(text, source.CauseHost, stamp)
	case strings.HasPrefix(text, "Memory cgroup out of memory: "):
		p.killLine(text, source.CauseLimit, stamp)
	case strings.HasPrefix(text, "Tasks in /") && p.latest != nil:
		p.groupLine(text, stamp)
	case p.report != nil:
		p.reportLine(text)
	default:
		return nil, false
	}
	if p.latest == before {
		return nil, true
	}
	return p.latest, true
}

// LostLines says that lines are missing here, so that what came before explains nothing after.
func (p *Parser) LostLines() { p.report, p.latest, p.inStats = nil, nil, false }

// Latest returns the decision that further lines may belong to, or nil.
func (p *Parser) Latest() *Decision { return p.latest }

// Finish says that the caller has used a decision. Any further lines of it begin a new one, with Continues set.
func (p *Parser) Finish(d *Decision) {
	if d == p.latest {
		p.finished = true
	}
}

// Split takes up to that many lines off the end of a group kill, and returns them
// as decisions of their own. The log does not say where a group kill ends, so an
// unrelated kill just after it joins it, which only other evidence can show.
func (p *Parser) Split(d *Decision, lines uint64) []*Decision {
	others := d.cutLines(lines)
	if d == p.latest && len(others) > 0 {
		p.setLatest(others[len(others)-1])
	}
	return others
}

func (p *Parser) setLatest(d *Decision) { p.latest, p.finished = d, false }

func (p *Parser) killLine(text string, cause source.Cause, stamp time.Duration) {
	line := parseKill(text)
	if line == nil {
		// The chosen task was already exiting, so its report leads to no kill.
		p.report = nil
		return
	}
	line.Cause, line.Stamp = cause, stamp
	if p.report == nil && p.latest != nil && p.latest.IsGroup && stamp-p.latest.lastStamp <= groupPause && cause == p.lastCause {
		p.resume()
		p.latest.later = append(p.latest.later[max(0, len(p.latest.later)-maxVictims):], line)
	} else {
		p.begin(line)
	}
	p.lastCause = cause
	p.latest.addLine(line)
}

// begin starts a decision at its chosen victim's line, with the report before it if there was one.
func (p *Parser) begin(line *Decision) {
	d := p.report
	if d == nil {
		d = &Decision{}
		if line.Cause == source.CauseHost && p.sysRqStamp != 0 && line.Stamp-p.sysRqStamp < time.Second {
			d.Cause = source.CauseSysRq
		}
	}
	if d.Cause == source.CauseUnknown {
		d.Cause = line.Cause
	}
	d.Stamp, d.AnonBytes, d.virtualBytes = line.Stamp, line.AnonBytes, line.virtualBytes
	p.report, p.sysRqStamp = nil, 0
	p.setLatest(d)
}

// resume makes sure that the latest decision is one that lines can still be added to.
func (p *Parser) resume() {
	if d := p.latest; p.finished {
		p.setLatest(&Decision{Continues: true, Stamp: d.lastStamp, Cgroup: d.Cgroup, Group: d.Group, IsGroup: d.IsGroup})
	}
}

// groupLine follows the chosen victim's line. If a group kill is already open,
// that line was therefore the start of another.
func (p *Parser) groupLine(text string, stamp time.Duration) {
	p.resume()
	p.Split(p.latest, 1)
	d := p.latest
	d.IsGroup, d.lastStamp = true, stamp
	group, whole := strings.CutSuffix(strings.TrimPrefix(text, "Tasks in "), " are going to be killed due to memory.oom.group set")
	if whole && len(text) <= longestWholeLine {
		d.Group = group
	}
}
