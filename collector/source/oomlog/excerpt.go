package oomlog

import (
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// reportPause is the longest silence within one report. A serial console or a starved syslog can take many seconds.
const reportPause = 2 * time.Minute

// unlinkedPause is the longest silence between a report and a victim that it does not name.
const unlinkedPause = 2 * time.Second

// Fruitless counts the reports that led to no kill, or whose end is missing and which name no victim.
func (p *Parser) Fruitless() int { return p.fruitless }

// InReport says whether a report has begun and not yet led to anything.
func (p *Parser) InReport() bool { return p.report != nil && !p.report.fruitless }

// End says that an excerpt is over. It returns the decision of a report that was
// cut short, or nil. That decision has no victim if the excerpt ends before one is named.
func (p *Parser) End() *Decision {
	before := p.latest
	if r := p.report; r != nil && r.chosen == nil && !r.fruitless && r.showsOOM() && (!r.headless || r.hasFacts()) &&
		(r.ranOut(mem.CauseUnknown) != mem.CauseUnknown || r.tasks.headed && r.tasks.count > 0) {
		p.begin(&Decision{Stamp: r.stamp})
		p.latest.CutShort = true
	}
	p.abandon()
	if p.latest == before {
		return nil
	}
	return p.latest
}

func (p *Parser) isStale(stamp time.Duration) bool {
	return p.Excerpt && (stamp-p.report.stamp).Abs() > reportPause
}

// leadsTo says whether the open report can be that of a victim, and not the start of another excerpt. It
// must name the victim or come just before it, unless it holds nothing that the victim could wrongly inherit.
func (p *Parser) leadsTo(victim event.Process, stamp time.Duration) bool {
	r := p.report
	if !p.Excerpt || p.isStale(stamp) {
		return !p.Excerpt
	}
	_, listed := r.tasks.find(victim.PID)
	return listed || r.chosen != nil || r.summarised || r.trigger != nil && r.trigger.PID == victim.PID && victim.PID != 0 ||
		!p.Undated && within(stamp, r.stamp, unlinkedPause+p.Resolution) || !r.hasFacts()
}

// hasFacts says whether the report tells of a cgroup, of memory or of processes.
func (r *report) hasFacts() bool {
	return r.victimCgroup != "" || r.cgroup.usage != nil || r.cgroup.path != "" || r.node.pages != nil || r.node.totals != nil || r.tasks.seen
}

// beginsAnother says whether a line cannot be of the open report.
func (p *Parser) beginsAnother(text string, stamp time.Duration) bool {
	switch r := p.report; {
	case r == nil || r.fruitless || p.isStale(stamp):
		return true
	case strings.HasPrefix(text, summaryStart):
		var summary report
		summary.read(text)
		ofCgroup := r.cgroup.usage != nil || r.cgroup.path != ""
		switch {
		case r.chosen != nil, r.summarised:
			// A second summary is another report's, as in a log that was filtered with grep.
			return true
		case summary.domain != "" && r.cgroup.path != "" && !r.cgroup.pathCut:
			return summary.domain != r.cgroup.path
		case summary.cause == mem.CauseLimit && r.node.pages != nil && !ofCgroup, summary.cause == mem.CauseHost && ofCgroup && !p.cut:
			return true
		}
		// Grep can leave nothing but the counters before the summary.
		return summary.chosen != nil && (!r.headless || r.tasks.seen || r.node.totals != nil) && !p.leadsTo(*summary.chosen, stamp)
	case strings.HasPrefix(text, "Task in /"):
		return r.victimCgroup != "" || r.cgroup.usage != nil || r.tasks.seen
	case strings.HasPrefix(text, "memory: usage "):
		return r.cgroup.usage != nil || r.cgroup.path != "" || r.node.pages != nil || r.tasks.seen
	case strings.HasPrefix(text, "Mem-Info:"), strings.HasPrefix(text, "[") && isHeading(text):
		return r.tasks.seen || r.summarised
	}
	return false
}

// excerptLine reads a line that may be of a report whose start is missing, and says whether it was of use.
func (p *Parser) excerptLine(text string, stamp time.Duration) bool {
	r := p.report
	if p.beginsAnother(text, stamp) {
		if p.blank == nil {
			p.blank = &report{headless: true}
		}
		r = p.blank
	}
	read := r.read
	if p.cut {
		read = r.readCut
	}
	if !read(text) {
		if r == p.blank {
			*r = report{headless: true}
		}
		return false
	}
	if r == p.blank {
		p.abandon()
		p.report, p.blank = r, nil
	}
	r.stamp = stamp
	return true
}

// abandon gives up waiting for the open report's kill. In an excerpt, a report that named its victim is a decision all the same.
func (p *Parser) abandon() {
	switch r := p.report; {
	case r == nil || r.fruitless:
	case p.Excerpt && r.chosen != nil:
		line := &Decision{Stamp: r.stamp, Victims: []event.Victim{{Process: *r.chosen}}}
		p.begin(line)
		p.latest.addLine(line)
		p.latest.CutShort = true
	case r.showsOOM():
		p.fruitless++
	}
	p.report = nil
}

func (p *Parser) panicLine(text string, stamp time.Duration) {
	kind := PanicOnOOM
	switch {
	case strings.Contains(text, "panic_on_oom"):
	case strings.Contains(text, "deadlocked on memory"), strings.Contains(text, "no killable processes"):
		kind = PanicNoVictim
	default:
		return
	}
	line := &Decision{Stamp: stamp}
	if p.report == nil || p.isStale(stamp) {
		p.report = nil
		// Only the compulsory panic can follow a cgroup's OOM.
		if kind == PanicNoVictim || strings.Contains(text, "system-wide") {
			line.Cause = mem.CauseHost
		}
	} else if p.report.fruitless {
		p.fruitless--
	}
	p.begin(line)
	p.latest.Panic = kind
}
