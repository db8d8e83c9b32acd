// Package cmdline turns a process's arguments into text that can be stored.
//
// Masking goes by appearance. It hides the value of an option, variable, header
// or query parameter whose name ends in a word such as password, token, key or
// secret, or in webhook URL, the credentials in a URL or a database address, and
// the short password options of a few well-known clients. It cannot catch a secret
// that is a bare argument, follows an option with any other name, is part of another
// URL's path, or is encoded inside another value. Nor can it know
// user:password for what it is when the line is cut before the @. Where such
// command lines are in use, turn command lines off.
package cmdline

import "strings"

// Mode says how much of a command line is kept. The zero value means Redacted.
type Mode string

// The modes.
const (
	Redacted Mode = "redacted"
	Full     Mode = "full"
	Off      Mode = "off"
)

const (
	maxText = 512
	// maxRaw bounds the work. It is above maxText because masking can shorten a line.
	maxRaw   = 4096
	ellipsis = "…"
)

// Text joins the NUL-separated arguments in raw with spaces, in at most 512 bytes
// of valid UTF-8. A raw that does not end in NUL is taken to be cut short.
func (m Mode) Text(raw string) string {
	if m == Off {
		return ""
	}
	raw = raw[:min(len(raw), maxRaw)]
	if m != Full {
		raw = redact(raw)
	}
	// A process that rewrites its title pads it with NULs or spaces.
	text := strings.ReplaceAll(strings.TrimRight(raw, "\x00 "), "\x00", " ")
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText-len(ellipsis)], "") + ellipsis
	}
	// The text must not keep the longer raw string alive.
	return strings.Clone(text)
}
