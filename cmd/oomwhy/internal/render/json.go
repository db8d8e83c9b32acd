package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/oomwhy/oomwhy/collector/event"
)

// JSONLine encodes e as one line, with its newline, that is safe on a terminal.
func JSONLine(e *event.Event) ([]byte, error) { return JSON(e) }

// JSON encodes v as one line, with its newline. It also escapes what
// encoding/json leaves raw and a terminal would obey: DEL, C1 and bidi controls.
func JSON(v any) ([]byte, error) {
	line, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("encode JSON: %w", err)
	}
	if bytes.ContainsFunc(line, hidden) {
		line = escapeHidden(line)
	}
	return append(line, '\n'), nil
}

// escapeHidden relies on compact JSON having such characters in strings only.
func escapeHidden(line []byte) []byte {
	out := make([]byte, 0, len(line)+16)
	for _, r := range string(line) {
		if !hidden(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}
