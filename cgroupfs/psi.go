package cgroupfs

import (
	"errors"
	"strings"
	"time"
)

// Stalled reads for how long some task of the cgroup has waited for memory, in
// all. It fails on v1, and where PSI is off.
func (c Cgroup) Stalled() (time.Duration, error) {
	return parseFile(c, "memory.pressure", parseStalled)
}

func parseStalled(text string) (time.Duration, error) {
	line, _, _ := strings.Cut(text, "\n")
	_, total, ok := strings.Cut(line, " total=")
	if !ok || !strings.HasPrefix(line, "some ") {
		return 0, errors.New(`no "some … total=" line`)
	}
	microseconds, err := parseNumber(total)
	return time.Duration(microseconds) * time.Microsecond, err
}
