// Package cmdline turns a process's arguments into text that can be stored.
//
// No list of bad words can find every secret, so masking works the other way round. It
// shows the program, its script, module or subcommand, the names of options and the
// values that are known to be harmless, and puts *** for all else. Nothing is harmless
// by its looks alone, because a secret can be a number or a plain word.
package cmdline

import (
	"slices"
	"strings"
)

// Mode says how much of a command line is kept. The zero value means Redacted.
type Mode string

// The modes.
const (
	Redacted Mode = "redacted"
	Full     Mode = "full"
	Off      Mode = "off"
)

const (
	// maxText bounds a stored command line, since one event can hold those of many processes.
	maxText = 512
	// maxRaw bounds the work. It is above maxText because masking can shorten a line.
	maxRaw = 4096
	// kernelCopy is the least that is read of a command line, so a shorter one was not cut by its reader.
	kernelCopy = 512
	ellipsis   = "…"
)

// Text joins the NUL-separated arguments in raw with spaces, in at most 512 bytes
// of valid UTF-8. Masking a text again changes nothing, unless it was cut to that size.
func (m Mode) Text(raw string) string {
	if m == Off {
		return ""
	}
	raw = raw[:min(len(raw), maxRaw)]
	if m != Full {
		raw = strings.Join(Mask(split(raw)), " ")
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

// split returns the arguments in raw. If the last was cut short, it gets an ellipsis, which
// no harmless value has: what is left of a secret could otherwise pass for one.
func split(raw string) []string {
	cut := !strings.HasSuffix(raw, "\x00") && (strings.Contains(raw, "\x00") || len(raw) >= kernelCopy)
	if raw = strings.TrimRight(raw, "\x00 "); raw == "" {
		return nil
	}
	args := strings.Split(raw, "\x00")
	if cut {
		args[len(args)-1] += ellipsis
	}
	// A title's padding can have the rest of the old arguments behind it.
	return slices.CompactFunc(args, func(a, b string) bool { return a == "" && b == "" })
}
