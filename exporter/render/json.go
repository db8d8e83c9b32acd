package render

import (
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON encodes v as one line, with its newline, that is safe on a terminal.
func JSON(v any) ([]byte, error) {
	line, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("encode JSON: %w", err)
	}
	return SafeLine(line), nil
}

// SafeLine copies compact JSON and adds a newline. It escapes what encoding/json
// leaves raw and a terminal would obey: DEL, C1 and bidi controls.
func SafeLine(text []byte) []byte {
	plain := 0
	for plain < len(text) && text[plain] < unicode.MaxASCII {
		plain++
	}
	out := append(make([]byte, 0, len(text)+1), text[:plain]...)
	for _, r := range string(text[plain:]) {
		if !hidden(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return append(out, '\n')
}
