package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const (
	// shownRemarks and shownNames keep what is only remarked on from pushing the answer off the screen.
	shownRemarks, shownNames = 5, 5
	longestReason            = 200

	// logsLack says what is lost where a pod's log is read.
	logsLack = "a log lacks the events from before it rotated or its container started, and the stored history behind leaks, sizes and long charts"
)

// address matches the parts of an error that differ between nodes which fail in the same way.
var address = regexp.MustCompile(`"https?://[^"]*"|(\d+\.){3}\d+(:\d+)?|\[[0-9a-f:]+\]:\d+`)

// remarks holds the nodes that each text is about.
type remarks map[string][]string

func (r remarks) add(text, node string) { r[text] = append(r[text], node) }

// texts has those about the most nodes first. It sorts the nodes of each.
func (r remarks) texts() []string {
	for text, nodes := range r {
		slices.Sort(nodes)
		r[text] = slices.Compact(nodes)
	}
	return slices.SortedFunc(maps.Keys(r), func(a, b string) int { return cmp.Or(cmp.Compare(len(r[b]), len(r[a])), cmp.Compare(a, b)) })
}

func reasonOf(n Node, err error) string {
	reason := address.ReplaceAllString(strings.ReplaceAll(err.Error(), n.Pod, "…"), "…")
	reason = render.Elide(render.Text(reason), longestReason)
	if n.state == notReady {
		return "not ready, and " + reason
	}
	return reason
}

func someOf(names []string) string {
	if len(names) <= shownNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shownNames], ", "), len(names)-shownNames)
}

// Say tells the user what the nodes remarked on, and names every node that did not answer.
func (f *Fleet) Say(r *Round) {
	f.sayRemarks(r.notices)
	for _, why := range r.fromLog.texts() {
		f.sayLogsRead(why, r.fromLog[why])
	}
	if f.Via == Logs && len(r.Missing) < r.Asked {
		f.sayOnce(logsLack)
	}
	if len(r.Missing) == 0 {
		return
	}
	f.say(fmt.Sprintf("%d of %s did not answer:", len(r.Missing), event.FormatCount(r.Asked, "node", "nodes")))
	missing := remarks{}
	for node, reason := range r.Missing {
		missing.add(reason, node)
	}
	for _, reason := range missing.texts() {
		f.say(fmt.Sprintf("  %s: %s", strings.Join(missing[reason], ", "), reason))
	}
}

func (f *Fleet) sayRemarks(r remarks) {
	texts := r.texts()
	for _, text := range texts[:min(len(texts), shownRemarks)] {
		f.sayOnce(someOf(r[text]) + ": " + text)
	}
	if more := len(texts) - shownRemarks; more > 0 {
		f.say(fmt.Sprintf("and %d more such notices; --node shows those of one node", more))
	}
}

func (f *Fleet) sayLogsRead(why string, nodes []string) {
	if strings.HasSuffix(why, errMayNot.Error()) {
		f.sayOnce(errMayNot.Error() + ", so their logs are read")
	} else {
		f.sayOnce(fmt.Sprintf("%s: the pod's log is read instead: %s", someOf(nodes), why))
	}
	f.sayOnce(logsLack)
}

func (f *Fleet) say(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Notice(text)
}

func (f *Fleet) sayOnce(text string) {
	const mostRemembered = 10000
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.said[text] {
		return
	}
	if f.said == nil || len(f.said) == mostRemembered {
		f.said = map[string]bool{}
	}
	f.said[text] = true
	f.Notice(text)
}
