package saved

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// eventMark is in every event, however it is wrapped and escaped, and in few other lines.
const eventMark = "schema"

// maxWrappers bounds how deep in a log store's answer an event is looked for.
const maxWrappers = 12

// readJSON reads the events in a line. It returns false for any other line.
func (r *reader) readJSON(text string, depth int) bool {
	if !strings.Contains(text, eventMark) {
		return false
	}
	// An export to CSV doubles the quotes.
	if strings.Contains(text, `""`+eventMark+`""`) {
		text = strings.ReplaceAll(text, `""`, `"`)
	}
	start := strings.IndexByte(text, '{')
	if start < 0 || !strings.Contains(text, eventMark+`"`) && !strings.Contains(text, eventMark+`\`) {
		return false
	}
	// The event may be a quoted value, as in logfmt.
	if start > 0 && text[start-1] == '"' && strings.HasPrefix(text[start:], `{\"`) {
		start--
	}
	// A line can hold several, as the elements of an array do. Each failure moves on to the next event's start.
	for rest, failures := text[start:], 0; failures < maxWrappers; {
		decoder, used := json.NewDecoder(strings.NewReader(rest)), 1
		var value json.RawMessage
		if decoder.Decode(&value) == nil {
			r.readValue(value, depth)
			used = int(decoder.InputOffset())
		} else {
			failures++
			if strings.HasPrefix(rest, `{"schema"`) {
				r.summary.Damaged++
			}
		}
		next := strings.Index(rest[used:], `{"`)
		if next < 0 || !strings.Contains(rest[used+next:], eventMark) {
			break
		}
		rest = rest[used+next:]
	}
	return true
}

// readValue reads an event, or looks for events in whatever a log store has wrapped them in.
func (r *reader) readValue(value json.RawMessage, depth int) {
	if depth > maxWrappers || !strings.Contains(string(value), eventMark) {
		return
	}
	var text string
	var list []json.RawMessage
	var object map[string]json.RawMessage
	switch {
	case json.Unmarshal(value, &object) == nil && object[eventMark] != nil && object["seq"] != nil && object["kind"] != nil:
		e := event.Decode(value)
		if e == nil {
			r.summary.Damaged++
			return
		}
		r.readBatch()
		r.queue.addEvent(e)
	case object != nil:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			r.readValue(object[key], depth+1)
		}
	case json.Unmarshal(value, &list) == nil:
		for _, item := range list {
			r.readValue(item, depth+1)
		}
	case json.Unmarshal(value, &text) == nil:
		r.readJSON(text, depth+1)
	}
}
