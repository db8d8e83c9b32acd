package scene

import (
	"regexp"
	"testing"
)

// Released is the name under which a launcher brings in a released binary.
const Released = "oomwhy-released"

// IsFirstRelease says whether Released is the one that had no warnings, profiles, spool or history.
func IsFirstRelease(t testing.TB) bool {
	return !regexp.MustCompile(`(?m)^ +report `).MatchString(Shell(t, Released+" --help"))
}

// NewReleasedDaemon is NewDaemon for the released binary.
func NewReleasedDaemon(t testing.TB, flags ...string) *Daemon {
	d := NewDaemon(t, flags...)
	d.Program = Released
	return d
}
