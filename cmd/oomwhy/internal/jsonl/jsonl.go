// Package jsonl reads lines, and the events in them, from text that is not trusted.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// LongestLine has room for the event of a group kill with all its victims.
	LongestLine = 1 << 20
	// BufferSize is how much is read at a time.
	BufferSize = 64 << 10
)

// Event decodes an event. It returns nil for what is damaged, of another schema, or no event.
func Event(text []byte) *event.Event {
	e := &event.Event{}
	if json.Unmarshal(text, e) != nil || e.Schema != event.Schema || e.Kind == "" {
		return nil
	}
	return e
}

// NewScanner splits input into lines. One that is longer than LongestLine comes out empty, and is counted in overlong.
func NewScanner(input io.Reader, overlong *int) *bufio.Scanner {
	lines := bufio.NewScanner(input)
	lines.Buffer(make([]byte, BufferSize), LongestLine+1)
	skipping := false
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := lineEnd(data)
		switch {
		case end < 0 && len(data) > LongestLine:
			if !skipping {
				*overlong++
			}
			skipping = true
			return len(data), nil, nil
		case end < 0 && (!atEOF || len(data) == 0):
			return 0, nil, nil
		case end < 0:
			end = len(data)
		}
		line := data[:end]
		if skipping {
			line, skipping = line[:0], false
		}
		return min(end+1, len(data)), line, nil
	})
	return lines
}

// lineEnd finds the first CR or LF. CRLF thus ends an empty line too, which means nothing.
func lineEnd(data []byte) int {
	end := bytes.IndexByte(data, '\n')
	if end >= 0 {
		data = data[:end]
	}
	if cr := bytes.IndexByte(data, '\r'); cr >= 0 {
		return cr
	}
	return end
}
