package proc

import (
	"os"

	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

// The kernel gives its first cgroup namespace this fixed name.
const hostCgroupNamespace = "cgroup:[4026531835]"

// InHostCgroupNamespace says whether this process sees cgroup paths as the host does.
func InHostCgroupNamespace(procfs string) bool {
	namespace, err := os.Readlink(Path(procfs, Self, "ns/cgroup"))
	return err != nil || namespace == hostCgroupNamespace
}

// NamespacesUp says how far the pid namespace of a mount of proc is above this process's.
func NamespacesUp(procfs string) int { return max(countOwnPIDs(procfs)-1, 0) }

// HasOwnPIDs says that a mount of proc is of this process's pid namespace, as the pids in cgroup.procs are.
func HasOwnPIDs(procfs string) bool { return countOwnPIDs(procfs) == 1 }

// countOwnPIDs counts the namespaces from the mount's down to this process's. It is 0 if the mount does not show this process.
func countOwnPIDs(procfs string) int {
	count, _ := ReadStatus(procfs, Self).Namespaces()
	return count
}

// CgroupOf returns a process's memory cgroup as /proc gives it, or "" if that is unknown.
// On cgroup v1 an exiting task claims to be in the root, so isExiting is asked about that claim.
func CgroupOf(procfs string, pid int, unified bool, isExiting func(procfs string, pid int) bool) string {
	claimed := cgrouppath.OfMemory(Read(procfs, pid, "cgroup"), unified)
	// The flag is never cleared, so it is read last.
	if claimed == "/" && !unified && isExiting(procfs, pid) {
		return ""
	}
	return claimed
}
