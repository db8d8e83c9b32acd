package event

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
)

const (
	// LongestLine has room for the event of a group kill with all its victims.
	LongestLine = 1 << 20
	// LineBufferSize is how much is read at a time.
	LineBufferSize = 64 << 10
)

// This file reads lines, and the events in them, from text that is not trusted.

// Decode decodes an event. It returns nil for what is damaged, of another schema, or no event.
func Decode(text []byte) *Event {
	e := &Event{}
	if json.Unmarshal(text, e) != nil || e.Schema != Schema || e.Kind == "" {
		return nil
	}
	return e
}

// NewLineScanner splits input into lines. One that is longer than LongestLine comes out empty, and is counted in overlong.
func NewLineScanner(input io.Reader, overlong *int) *bufio.Scanner {
	lines := bufio.NewScanner(input)
	lines.Buffer(make([]byte, LineBufferSize), LongestLine+1)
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
