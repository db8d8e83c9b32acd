package explain

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const (
	// A kill's report has a line for each of a few paths. The profile's own has more of them, with a line for each call.
	pathsInKill, pathsInProfile, callsInProfile = 3, 5, 8
	notesInKill, notesInProfile                 = 2, 8
	// leastShare keeps out the paths that a sample or two fell on.
	leastShare = 0.02
	cutShort   = "[cut short]"
	// A kill's report has only one line for a profile that has fewer samples, or a smaller share with names.
	leastSamples, leastNamed = 10, 0.2
)

// WhyNoProfile is the error for an event whose profile was asked for and not found.
func WhyNoProfile(e *event.Event, now time.Time) error {
	switch {
	case e.Source == event.SourceLog:
		return fmt.Errorf("event %d has no profile: it is from a kernel log, and only the daemon takes profiles", e.Seq)
	case !e.IsKill():
		return fmt.Errorf("event %d is of the kind %s, and only a kill has a profile; oomwhy profile NAME takes one of a live workload", e.Seq, e.Kind)
	case now.Sub(e.Time).Abs() < time.Minute:
		return fmt.Errorf("event %d has no profile so far: if one was taken, it follows its kill within a minute", e.Seq)
	}
	return fmt.Errorf("event %d has no profile: one is taken only of a workload that is seen growing towards its limit, and oomwhy status says whether the node can take any", e.Seq)
}

// code is the rows that a kill's report has for its profile, which may be nil.
func (p page) code(kill, e *event.Event) []row {
	if e == nil || e.Profile == nil {
		return nil
	}
	paths := largest(e.Profile, pathsInKill)
	if len(paths) == 0 {
		return ranked(useful, p.sentence("Code", render.Text(e.Profile.Message)))
	}
	if lack := tooLittle(e.Profile); lack != "" {
		return ranked(useful, p.sentence("Code", fmt.Sprintf("Its profile has %s: see oomwhy explain %d.", lack, e.Seq)))
	}
	// A cache fills whatever its cap allows, so its stacks would only point away from the fix.
	if d := kill.Diagnosis; d != nil && (d.Cause == event.CauseCacheSetting || d.Cause == event.CauseCopyOnWrite) {
		return ranked(useful, p.sentence("Code", fmt.Sprintf("This cause needs no profile, but oomwhy explain %d has one.", e.Seq)))
	}
	var where string
	if e.Workload != nil && (kill.Workload == nil || kill.Workload.Cgroup != e.Workload.Cgroup) {
		where = " of " + render.Elide(render.Name(e.Workload), narrowest)
	}
	// The process goes without saying if it is the one that was killed.
	named := slices.ContainsFunc(paths, func(path *codePath) bool { return len(kill.Victims) == 0 || path.comm != kill.Victims[0].Comm })
	heading := p.sentence("Code", fmt.Sprintf("%s (event %d):", question(e.Profile, where), e.Seq))
	// The collector's line says nothing alone.
	leading := 1
	if paths[0].isCollector() {
		leading = min(2, len(paths))
	}
	var lines []string
	for _, path := range paths {
		lines = append(lines, p.pathLine(e.Profile, path, named))
	}
	rows := append(ranked(essential, append(heading, lines[:leading]...)), table(lines[leading:], 0, major, major)...)
	// The heading has the doubt in short, so that it is never cut from under a name.
	rows = append(rows, ranked(essential, p.sentence("", render.Text(e.Profile.Doubt)))...)
	for _, note := range e.Profile.Notes[:min(len(e.Profile.Notes), notesInKill)] {
		rows = append(rows, ranked(major, p.sentence("", render.Text(note)))...)
	}
	return rows
}

// question says what the shares are of, and claims no more than the profile shows.
func question(profile *event.Profile, where string) string {
	bytes := event.FormatBytes(profile.TotalBytes) + where
	if profile.Measure == event.MeasureKept && profile.Doubt == "" {
		return fmt.Sprintf("Who took %s in %s that was not given back", bytes, sampled(profile))
	}
	return fmt.Sprintf("Who first touched %s in %s, not who keeps it", bytes, sampled(profile))
}

// tooLittle says what keeps a profile from being worth the room on a kill's report, if anything does.
func tooLittle(profile *event.Profile) string {
	var named, listed uint64
	for _, path := range codePaths(profile) {
		if listed += path.bytes; path.hasNames() {
			named += path.bytes
		}
	}
	switch {
	case float64(named) < leastNamed*float64(listed):
		return "no names"
	case profile.Samples > 0 && profile.Samples < leastSamples:
		return "too few samples"
	}
	return ""
}

// pathLine gives a path's share, its innermost function, and as many callers as there is room for.
func (p page) pathLine(profile *event.Profile, code *codePath, withProcess bool) string {
	start := strings.Repeat(" ", labelWidth) + percent(profile, code.bytes) + "  "
	var text, end string
	if code.cutShort {
		end = " " + cutShort
	}
	if withProcess {
		text = render.Text(code.comm) + ": "
	}
	if len(code.calls) == 0 {
		text += "(no stack)"
	}
	room := p.width - render.Width(start+end)
	located := slices.IndexFunc(code.calls, func(c call) bool { return c.source != "" })
	for i, c := range code.calls {
		const more = " < …"
		// A build id would fill the line, and the profile's own report has it.
		name, _, _ := strings.Cut(render.Text(c.function), " (build id ")
		if i == located {
			name += " (" + render.Text(path.Base(c.source)) + ")"
		}
		needed := render.Width(text + " < " + name)
		if i < len(code.calls)-1 {
			needed += render.Width(more)
		}
		if i == 0 {
			text += name
		} else if needed <= room {
			text += " < " + name
		} else {
			text = render.Elide(text, room-render.Width(more)) + more
			break
		}
	}
	return start + render.Elide(text, room) + end
}

// profile is the report on an event of that kind. It is as long as it needs to be.
func (p page) profile(e *event.Event) []string {
	profile := e.Profile
	lines := p.heading(e)
	paths := largest(profile, pathsInProfile)
	if len(paths) == 0 {
		lines = append(lines, p.prose("", render.Text(profile.Message))...)
	} else {
		lines = append(lines, p.prose("", question(profile, " of new memory")+":")...)
	}
	rest := profile.TotalBytes
	for _, path := range paths {
		rest -= min(rest, path.bytes)
		lines = append(append(lines, ""), p.pathBlock(profile, path)...)
	}
	var after []string
	if len(paths) > 0 && share(profile, rest) >= leastShare {
		after = p.prose("", fmt.Sprintf("Smaller stacks took the other %s.", strings.TrimSpace(percent(profile, rest))))
	}
	after = append(after, p.prose("", render.Text(profile.Doubt))...)
	if len(paths) > 0 {
		after = append(after, p.prose("", notable("Another %s was taken and given back, and is left out.", &profile.GivenBackBytes))...)
	}
	after = append(after, p.prose("", notable("Page cache took %s besides, which is in no stack.", &profile.CacheBytes))...)
	for _, note := range profile.Notes[:min(len(profile.Notes), notesInProfile)] {
		after = append(after, p.prose("", render.Text(note))...)
	}
	if len(after) == 0 {
		return lines
	}
	return slices.Concat(lines, []string{""}, after)
}

func (p page) pathBlock(profile *event.Profile, path *codePath) []string {
	const indent = "      "
	who := render.Process(event.Process{PID: path.pids[0], Comm: path.comm})
	if len(path.pids) > 1 {
		who = fmt.Sprintf("%s (%d processes)", render.Text(path.comm), len(path.pids))
	}
	lines := []string{p.style.Paint(render.Bold, render.Elide(percent(profile, path.bytes)+"  "+event.FormatBytes(path.bytes)+" in "+who, p.width))}
	shown := path.calls[:min(len(path.calls), callsInProfile)]
	for _, c := range shown {
		lines = append(lines, indent+render.Elide(render.Text(strings.TrimSpace(c.function+" "+c.source)), p.width-len(indent)))
	}
	var end []string
	if more := len(path.calls) - len(shown); more > 0 {
		end = append(end, fmt.Sprintf("and %d more", more))
	}
	if path.cutShort {
		end = append(end, cutShort)
	}
	if len(end) > 0 {
		lines = append(lines, indent+p.style.Paint(render.Dim, strings.Join(end, " ")))
	}
	return lines
}

// largest returns at most that many paths. The first is given however small it is.
func largest(profile *event.Profile, most int) []*codePath {
	paths := codePaths(profile)
	paths = paths[:min(len(paths), most)]
	for len(paths) > 1 && share(profile, paths[len(paths)-1].bytes) < leastShare {
		paths = paths[:len(paths)-1]
	}
	return paths
}

func share(profile *event.Profile, bytes uint64) float64 {
	return float64(bytes) / float64(max(profile.TotalBytes, bytes, 1))
}

func percent(profile *event.Profile, bytes uint64) string {
	return fmt.Sprintf("%3.0f%%", 100*share(profile, bytes))
}

func sampled(profile *event.Profile) string {
	return seconds(time.Duration(profile.Seconds * float64(time.Second)))
}
