package slack

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// title says what happened. It is empty for what does not belong in chat: the
// end of an episode, throttling, which memory.high is set to do, and any kind
// that only adds to an earlier event, as a profile does.
func title(e *event.Event) string {
	if !e.IsAlarming() || e.Pressure != nil && e.Pressure.State == event.Throttled {
		return ""
	}
	return e.Kind.Title()
}

// verdict is the word for scripts and for the manual, in parentheses after a space, or "".
func verdict(e *event.Event) string {
	switch {
	case e.Limitation != nil:
		return " (" + string(e.Limitation.Reason) + ")"
	case e.OOMError != nil:
		return " (" + string(e.OOMError.Limit) + ")"
	case e.Pressure != nil:
		return " (" + string(e.Pressure.State) + ")"
	}
	return ""
}

// onNode keeps the dots of the node's name, which the operator chooses and will want to copy.
func onNode(node string) string {
	if node == "" {
		return ""
	}
	return " on " + withoutMarkup(node, longestName)
}

// describe is the message for one event. It holds no command line.
func describe(e *event.Event) string {
	heading := title(e) + onNode(e.Node)
	if e.Workload != nil {
		heading += ": " + inert(render.Name(e.Workload), longestName)
	}
	footer := fmt.Sprintf("%s, event %d.", stamp(e.Time), e.Seq)
	if e.Kind != event.KindGap {
		footer += fmt.Sprintf(" On the node: oomwhy explain %d", e.Seq)
	}
	lines := slices.Concat([]string{heading + verdict(e), inert(render.Summary(e), longestSentence) + victims(e)}, advice(e), []string{footer})
	return strings.Join(lines, "\n")
}

func victims(e *event.Event) string {
	if len(e.Victims) == 0 {
		return ""
	}
	text := " Killed " + render.Process(e.Victims[0].Process)
	if others := len(e.Victims) - 1 + e.VictimsOmitted; others > 0 {
		text += " and " + event.FormatCount(others, "other process", "other processes")
	}
	return inert(text+".", longestName)
}

// advice is the lines of the diagnosis and its fix, if there is one.
func advice(e *event.Event) []string {
	d := diagnose.Of(e)
	if d == nil {
		return nil
	}
	lines := []string{"Cause: " + render.Cause(d) + ". " + inert(d.Message, longestSentence)}
	if render.BlamesAnother(e, d) {
		lines = append(lines, "Culprit: "+inert(render.Culprit(d), longestName))
	}
	if d.Fix != "" {
		lines = append(lines, "Fix: "+inert(d.Fix, longestSentence))
	}
	return lines
}

// stamp is in every message, since one that waited out an outage would otherwise pass for news.
func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// encode sends the text alone, since Google Chat refuses a field that it does not know.
func encode(text string) []byte {
	// A string always encodes.
	body, _ := json.Marshal(map[string]string{"text": text})
	return body
}

// Judge also knows Slack's Web API, which is no webhook and refuses with a 200.
func Judge(reply output.Reply) error {
	var answer struct{ OK *bool }
	if reply.Status/100 == 2 && json.Unmarshal(reply.Body, &answer) == nil && answer.OK != nil && !*answer.OK {
		return output.Misconfiguration(`the receiver answered "ok": false; give the URL of an incoming webhook`)
	}
	return output.Judge(reply)
}
