package oomlog

import (
	"strconv"
	"strings"
	"time"
)

// Record is one message as /dev/kmsg gives it.
type Record struct {
	Text  string
	Stamp time.Duration
	// FromKernel is false for what a process wrote to the log, which never has facility 0.
	FromKernel bool
}

// ParseRecord reads "priority,seq,microseconds,flags;text".
func ParseRecord(text string) (record Record, ok bool) {
	prefix, rest, found := strings.Cut(text, ";")
	if !found || strings.Count(prefix, ",") < 2 {
		return record, false
	}
	fields := strings.Split(prefix, ",")
	priority, priorityErr := strconv.ParseUint(fields[0], 10, 32)
	microseconds, stampErr := strconv.ParseUint(fields[2], 10, 53)
	message, _, _ := strings.Cut(rest, "\n")
	return Record{unescapeHex(message), time.Duration(microseconds) * time.Microsecond, priority>>3 == 0}, priorityErr == nil && stampErr == nil
}

// unescapeHex undoes the \xNN that stands for a backslash or an unprintable byte.
func unescapeHex(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\x`)
		b, err := strconv.ParseUint(after[:min(2, len(after))], 16, 8)
		if !found || len(after) < 2 || err != nil {
			return out.String() + text
		}
		out.WriteString(before)
		out.WriteByte(byte(b))
		text = after[2:]
	}
}
