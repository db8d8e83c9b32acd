package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Mesos writes an OOM kill as Apache Mesos words its memory limitation. Like
// Mesos, it leaves out a figure that could not be read.
func Mesos(e *event.Event) (string, error) {
	if e.Kind != event.KindOOMKill {
		return "", fmt.Errorf("event %d is of kind %s, and Mesos has a message for OOM kills only; leave out --format", e.Seq, e.Kind)
	}
	m := memoryOf(e)
	var out strings.Builder
	out.WriteString("Memory limit exceeded:")
	if n := requested(e); n != nil {
		out.WriteString(" Requested: " + mesosBytes(*n))
	}
	if n := cmp.Or(m.PeakBytes, m.UsageBytes); n != nil {
		out.WriteString(" Maximum Used: " + mesosBytes(*n))
	}
	out.WriteString("\n\nMEMORY STATISTICS:\n")
	// The names are those of cgroup v1's memory.stat, where it has one.
	for _, stat := range []struct {
		name  string
		bytes *uint64
	}{
		{"cache", m.FileBytes}, {"rss", m.AnonBytes}, {"shmem", m.ShmemBytes}, {"dirty", m.DirtyBytes},
		{"swap", m.SwapBytes}, {"kernel", m.KernelBytes}, {"sock", m.SocketBytes},
	} {
		if stat.bytes != nil {
			fmt.Fprintf(&out, "%s %d\n", stat.name, *stat.bytes)
		}
	}
	return out.String(), nil
}

// requested is the figure that the workload went over, or else its limit.
func requested(e *event.Event) *uint64 {
	m := memoryOf(e)
	switch {
	case e.Limitation != nil && e.Limitation.Reason == event.ReasonRequestExceeded:
		return cmp.Or(m.RequestBytes, m.RequestMaxBytes)
	case e.Limitation != nil && e.Limitation.Reason == event.ReasonLimitExceeded:
		return cmp.Or(domainMemoryOf(e).LimitBytes, m.LimitBytes)
	}
	return m.LimitBytes
}

// mesosBytes uses the largest unit that divides n exactly.
func mesosBytes(n uint64) string {
	unit := "B"
	for _, larger := range []string{"KB", "MB", "GB", "TB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return fmt.Sprintf("%d%s", n, unit)
}
