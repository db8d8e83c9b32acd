package oomlog

import (
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// reportPause is the longest silence within one report. A serial console or a starved syslog can take many seconds.
const reportPause = 2 * time.Minute

// Fruitless counts the reports that led to no kill, or whose end is missing and which name no victim.
func (p *Parser) Fruitless() int { return p.fruitless }

// InReport says whether a report has begun and not yet led to anything.
func (p *Parser) InReport() bool { return p.report != nil && !p.report.fruitless }

// End says that an excerpt is over. It returns the decision of a report that was
// cut short, or nil. That decision has no victim if the excerpt ends before one is named.
func (p *Parser) End() *Decision {
	before := p.latest
	if r := p.report; r != nil && r.chosen == nil && !r.fruitless && r.showsOOM() && r.ranOut(mem.CauseUnknown) != mem.CauseUnknown {
		// The rest of the table is missing too, so its largest processes are unknown.
		r.tasks = taskTable{}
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

// excerptLine reads a line that may be of a report whose start is missing, and says whether it was of use.
func (p *Parser) excerptLine(text string, stamp time.Duration) bool {
	r := p.report
	// A second summary is another report's, as in a log that was filtered with grep.
	if r == nil || r.fruitless || p.isStale(stamp) || r.chosen != nil && strings.HasPrefix(text, "oom-kill:") {
		if p.blank == nil {
			p.blank = &report{headless: true}
		}
		r = p.blank
	}
	if !r.read(text) {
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
