package slack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const (
	// maxGroups bounds a summary's memory. Events of further groups are only counted.
	maxGroups = 64
	// listedGroups get a line each, and advisedGroups their diagnosis too.
	listedGroups  = 5
	advisedGroups = 2
)

// summary is what one message says of a run of events.
type summary struct {
	first, last *event.Event
	count       uint64
	// titles counts every event, by what happened.
	titles map[string]uint64
	groups []group
}

// group is the events with the same heading, and what the latest of them says.
type group struct {
	heading string
	count   uint64
	details []string
}

func (s *summary) add(e *event.Event) {
	if s.count == 0 {
		s.first, s.titles = e, map[string]uint64{}
	}
	s.last = e
	s.count++
	s.titles[title(e)+verdict(e)]++

	heading := title(e) + subject(e.Workload) + verdict(e)
	i := slices.IndexFunc(s.groups, func(g group) bool { return g.heading == heading })
	if i < 0 && len(s.groups) == maxGroups {
		// The smallest makes room, so that a workload that starts repeating late is still named.
		s.sortGroups()
		s.groups = s.groups[:maxGroups-1]
	}
	if i < 0 {
		i, s.groups = len(s.groups), append(s.groups, group{heading: heading})
	}
	g := &s.groups[i]
	g.count++
	g.details = advice(e)
	if g.details == nil {
		g.details = []string{inert(render.Summary(e), longestSentence)}
	}
}

// subject names an owner in place of its replicas, after a colon.
func subject(w *event.Workload) string {
	switch {
	case w == nil:
		return ""
	case w.Owner == "":
		return ": " + inert(render.Name(w), longestName)
	case w.Namespace == "":
		return ": " + inert(w.OwnerKind+" "+w.Owner, longestName)
	}
	return ": " + inert(strings.TrimSuffix(w.OwnerKind+" "+w.Namespace+"/"+w.Owner+"/"+w.Name, "/"), longestName)
}

func (s *summary) sortGroups() {
	slices.SortStableFunc(s.groups, func(a, b group) int { return cmp.Compare(b.count, a.count) })
}

func (s *summary) message() output.Message {
	return output.Message{Body: encode(s.text()), Seq: s.first.Seq, StandIn: func() []byte { return encode(s.withoutNames()) }}
}

// withoutNames still counts every event, so that one whose name is refused does not hide the others.
func (s *summary) withoutNames() string {
	return fmt.Sprintf("%s%s: %s\nThe chat refused the message with the details.\n%s",
		event.FormatCount(s.count, "event", "events"), onNode(s.last.Node), s.totals(), s.footer())
}

func (s *summary) text() string {
	if s.count == 1 {
		return describe(s.first)
	}
	lines := []string{fmt.Sprintf("%d more events%s: %s", s.count, onNode(s.last.Node), s.totals())}
	s.sortGroups()
	unlisted := s.count
	for i, g := range s.groups[:min(len(s.groups), listedGroups)] {
		unlisted -= g.count
		lines = append(lines, fmt.Sprintf("• %d × %s", g.count, g.heading))
		if i < advisedGroups {
			lines = append(lines, "    "+strings.Join(g.details, "\n    "))
		}
	}
	if unlisted > 0 {
		lines = append(lines, "• "+event.FormatCount(unlisted, "other", "others"))
	}
	return strings.Join(append(lines, s.footer()), "\n")
}

func (s *summary) footer() string {
	return fmt.Sprintf("%s to %s, events %d to %d. On the node: oomwhy tail --since %s",
		stamp(s.first.Time), stamp(s.last.Time), s.first.Seq, s.last.Seq, s.first.Time.UTC().Format(time.RFC3339))
}

func (s *summary) totals() string {
	var parts []string
	for _, title := range slices.Sorted(maps.Keys(s.titles)) {
		parts = append(parts, fmt.Sprintf("%d × %s", s.titles[title], title))
	}
	return strings.Join(parts, ", ")
}
