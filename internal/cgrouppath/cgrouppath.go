// Package cgrouppath works with the paths of cgroups as text. Unlike cgroupfs, it builds on every system.
package cgrouppath

import (
	"slices"
	"strings"
)

// Within says whether a cgroup is the ancestor or lies below it. Empty paths are unknown.
func Within(cgroup, ancestor string) bool {
	return cgroup != "" && ancestor != "" && strings.HasPrefix(cgroup+"/", strings.TrimSuffix(ancestor, "/")+"/")
}

// Of returns a controller's path in the text of /proc/PID/cgroup, or "". The controller "" stands for cgroup v2.
func Of(membership, controller string) string {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			return fields[2]
		}
	}
	return ""
}

// OfMemory returns the memory controller's path in the text of /proc/PID/cgroup, or "".
func OfMemory(text string, unified bool) string {
	if unified {
		return strings.TrimSuffix(Of(text, ""), " (deleted)")
	}
	return Of(text, "memory")
}
