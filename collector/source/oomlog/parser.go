// Package oomlog reads the OOM killer's decisions from lines of kernel text. It
// does no I/O: the caller removes each line's prefix, and decides which lines
// really came from the kernel.
//
// Process and cgroup names in the log are chosen by workloads, so a line that
// could be read in two ways gives no names.
package oomlog

import (
	"cmp"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	commLength = 15
	// A line this long may have been split where a workload's own text ends it.
	longestWholeLine = 960
	// groupPause is the longest silence between the lines of one group kill. Past its rate limit the kernel logs
	// only a victim's line, so such a kill within this time cannot be told from a member of the group.
	groupPause = 500 * time.Millisecond
	maxVictims = 1024
)

// Parser turns lines into decisions. It keeps only the latest one, so its memory
// does not grow with the log. The zero value is ready to use.
type Parser struct {
	// Excerpt is for a log that someone saved, in which a report may lack its first or its last lines.
	Excerpt bool
	// Resolution is the step of the stamps, where they are as coarse as syslog's seconds.
	Resolution time.Duration
	// Undated says that the line has no stamp of its own, so that nothing shows how long after the last it came.
	Undated bool

	// report is the one being printed, which has no victim yet.
	report *report
	// blank is tried on each line that follows no report, and becomes the report if the line fits.
	blank *report
	// latest is the last decision that Line returned, and finished says that the caller is done with it.
	latest    *Decision
	finished  bool
	lastCause mem.Cause
	// sysRq says that a kill was asked for at sysRqStamp, and has not yet been seen.
	sysRq      bool
	sysRqStamp time.Duration
	fruitless  int
	// cut says that the line's end is missing.
	cut bool
	// run has the latest decisions that came at once after each other, and regrouped says that the line made one of them the latest again.
	run       []*Decision
	regrouped bool
}

// Line reads one line, with its stamp on any clock that does not step. It returns
// the decision that the line began, if any, and whether the line shows the OOM
// killer at work. Later lines can change a decision until the next one begins.
//
// In an excerpt, the decision may also be a panic, or one that the line shows to have been cut short.
func (p *Parser) Line(text string, stamp time.Duration) (begun *Decision, active bool) {
	before := p.latest
	p.regrouped = false
	comm, details, invoked := strings.Cut(text, invokedKey+": gfp_mask=")
	cause, rest := cutReason(text)
	switch {
	case invoked && len(comm) <= commLength:
		p.abandon()
		p.report = newReport(comm, details)
		p.report.stamp = stamp
		// Before 4.3 only the worker that runs it tells SysRq from a failed allocation.
		if p.followsSysRq(stamp) && (strings.HasPrefix(comm, "kworker/") || strings.HasPrefix(comm, "events/")) {
			p.report.cause = mem.CauseSysRq
		}
	case strings.HasSuffix(text, ": Manual OOM execution") && strings.EqualFold(text[:len("sysrq")], "sysrq"):
		p.sysRq, p.sysRqStamp = true, stamp
	case cause != mem.CauseUnknown || strings.HasPrefix(text, "Killed process "):
		p.verdictLine(rest, cause, stamp)
	case strings.HasPrefix(text, "Tasks in /") && p.latest != nil:
		p.groupLine(text, stamp)
	case p.Excerpt && strings.HasPrefix(text, "Kernel panic - not syncing: "):
		p.panicLine(text, stamp)
	case p.Excerpt:
		if !p.excerptLine(text, stamp) {
			return nil, false
		}
	case p.report != nil && !p.report.fruitless:
		p.report.read(text)
	default:
		return nil, false
	}
	if p.latest == before || p.regrouped {
		return nil, true
	}
	return p.latest, true
}

func (p *Parser) followsSysRq(stamp time.Duration) bool {
	return p.sysRq && stamp-p.sysRqStamp < time.Second+p.Resolution
}

// LostLines says that lines are missing here, so that what came before explains nothing after.
func (p *Parser) LostLines() { p.report, p.latest = nil, nil }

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

// verdictLine reads the line that names a victim, or that says why there is none.
func (p *Parser) verdictLine(text string, cause mem.Cause, stamp time.Duration) {
	line := parseKill(text, cause != mem.CauseUnknown || p.report != nil && p.report.announced || p.Excerpt && strings.HasSuffix(text, ")"))
	if line == nil && p.cut && (cause != mem.CauseUnknown || p.report != nil) {
		line = p.report.parseCutKill(text)
	}
	if line != nil {
		line.Cause, line.Stamp, line.VictimCut = cause, stamp, p.cut
		if victim := &line.Victims[0]; p.cut && victim.ShmemBytes == nil {
			// The RSS is a sum, and its last part may be what is missing.
			victim.RSSBytes = nil
		}
		p.killLine(line)
	} else if chosen := parseChoice(text); chosen != nil {
		p.choiceLine(chosen, cause, stamp)
	} else if p.report != nil && cause != mem.CauseUnknown && !p.report.fruitless && !p.cut {
		// The chosen task was already exiting, or none could be chosen. A panic may follow.
		p.report.fruitless = true
		p.fruitless++
	}
}

func (p *Parser) choiceLine(chosen *event.Process, cause mem.Cause, stamp time.Duration) {
	if r := p.report; r == nil || r.announced || !p.leadsTo(*chosen, stamp) || !r.explains(&Decision{Cause: cause, Victims: []event.Victim{{Process: *chosen}}}) {
		p.abandon()
		p.report = &report{headless: true}
		if cause == mem.CauseHost && p.followsSysRq(stamp) {
			cause = mem.CauseSysRq
		}
	}
	r := p.report
	r.cause, r.chosen, r.announced, r.stamp = cmp.Or(r.cause, cause), chosen, true, stamp
}

func (p *Parser) killLine(line *Decision) {
	if p.report != nil && (!p.report.explains(line) || !p.leadsTo(line.Victims[0].Process, line.Stamp)) {
		p.report = nil
	}
	if p.joinsUnannounced(line) {
		return
	}
	if p.report == nil && p.latest != nil && p.latest.IsGroup && p.followsAtOnce(line) {
		p.resume()
		p.latest.later = append(p.latest.later[max(0, len(p.latest.later)-maxVictims):], line)
	} else {
		p.begin(line)
		if p.Excerpt {
			p.run = append(p.run[max(0, len(p.run)-MostUnannounced):], p.latest)
		}
	}
	p.lastCause = line.Cause
	p.latest.addLine(line)
}

// begin starts a decision at its chosen victim's line, with the report before it if there was one.
func (p *Parser) begin(line *Decision) {
	d := &Decision{Cause: line.Cause, Unreported: true}
	if p.report != nil {
		d = p.report.decision(line, p.Excerpt)
	}
	if (p.report == nil || p.report.headless) && d.Cause == mem.CauseHost && p.followsSysRq(line.Stamp) {
		d.Cause = mem.CauseSysRq
	}
	d.Stamp, d.AnonBytes, d.virtualBytes = line.Stamp, line.AnonBytes, line.virtualBytes
	d.VictimCut = line.VictimCut
	p.report, p.sysRq = nil, false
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
	d.IsGroup, d.unannounced, d.lastStamp = true, false, stamp
	group, whole := strings.CutSuffix(strings.TrimPrefix(text, "Tasks in "), " are going to be killed due to memory.oom.group set")
	if whole && len(text) <= longestWholeLine {
		d.Group = group
	}
}
