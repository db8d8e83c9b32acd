package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
)

// maxDecisions bounds what is held. What is dropped is reported from the counters alone.
const maxDecisions = 4096

// LogLine is a line that the kernel itself logged.
type LogLine struct {
	Text string
	// Stamp is on the log's clock, and Age is how long ago that was.
	Stamp, Age time.Duration
	// Lost stands in place of lines that were overwritten before they were read.
	Lost bool
}

// decision is one run of the OOM killer that is not yet reported.
type decision struct {
	*oomlog.Decision
	// readAt is when the first evidence of it was read. killedAt is the same, except after a stall of the daemon.
	readAt, killedAt time.Time
	// memory is what the tracepoint read of the chosen victim's cgroups.
	memory    map[string]event.Memory
	inspected bool
	// hasHostPaths is set in a node that is a container, until the decision has the node's paths.
	hasHostPaths bool
}

// place is the path that the decision is known to be in, or "".
func (d *decision) place() string { return cmp.Or(d.Cgroup, d.Group) }

// loggedKills holds the log's decisions, oldest first, until they are matched with the counters.
type loggedKills struct {
	parser  oomlog.Parser
	held    []*decision
	dropped uint64
	// ofHost says that the node is a container, so that the log's paths and pids are not the node's.
	ofHost bool
}

// add reads a line, and says whether it shows the OOM killer at work.
func (l *loggedKills) add(line LogLine, loggedAt, now time.Time) bool {
	if line.Lost {
		l.parser.LostLines()
		return false
	}
	begun, active := l.parser.Line(line.Text, line.Stamp)
	switch {
	case begun == nil:
	case len(l.held) < maxDecisions:
		l.held = append(l.held, &decision{Decision: begun, readAt: now, killedAt: loggedAt, hasHostPaths: l.ofHost})
	default:
		l.dropped++
		l.parser.Finish(begun)
	}
	return active
}

// split makes the last lines of the group kill at that index into decisions of their own.
func (l *loggedKills) split(index int, lines uint64, now time.Time) {
	group := l.held[index]
	for i, line := range l.parser.Split(group.Decision, lines) {
		after := min(line.Stamp-group.Stamp, now.Sub(group.killedAt))
		d := &decision{Decision: line, readAt: group.readAt, killedAt: group.killedAt.Add(after)}
		if d.killedAt.After(d.readAt) {
			d.readAt = d.killedAt
		}
		l.held = slices.Insert(l.held, index+1+i, d)
	}
}

// ReadLog takes in the log's new lines. It looks each victim up at once, while
// it may still be in /proc and its cgroup may still exist.
func (m *Matcher) ReadLog(now time.Time) {
	active := false
	for line := range m.reader.Log() {
		active = m.log.add(line, m.loggedAt(line, now), now) || active
	}
	if !active {
		return
	}
	m.evidenceAt = now
	for _, d := range m.log.held {
		if d.inspected || d.Continues || m.log.ofHost {
			continue
		}
		d.inspected = true
		m.processes.Inspect(d.Decision)
		if c := m.readPath(d.Cgroup, now); c != nil {
			d.Cgroup = c.Path
		}
	}
}

// loggedAt dates a line that is read now. The log's clock drifts from the others,
// so it is used only after a stall, and only to place the line within that stall.
func (m *Matcher) loggedAt(line LogLine, now time.Time) time.Time {
	stall := now.Sub(m.polledAt)
	if m.polledAt.IsZero() || stall < evidenceLifetime {
		return now
	}
	return now.Add(-min(max(line.Age, 0), stall))
}
