package source

import (
	"time"

	"golang.org/x/sys/unix"
)

// Uptime reads CLOCK_BOOTTIME, which eBPF records carry and nobody can step.
func Uptime() time.Duration {
	var now unix.Timespec
	// It cannot fail for this clock.
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return time.Duration(now.Nano())
}

// TimeAt converts an uptime by the wall clock as it is now, so a kill recorded
// before the clock was corrected still gets its true time.
func TimeAt(uptime time.Duration) time.Time { return time.Now().Add(uptime - Uptime()) }

// Sooner returns the earlier of two deadlines, where zero is none.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
