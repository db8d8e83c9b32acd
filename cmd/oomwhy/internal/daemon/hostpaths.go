package daemon

import (
	"fmt"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// openCgroups is cgroupfs.Open, with the flag that mends a failure.
func openCgroups(dir, procfs string) (*cgroupfs.Hierarchy, error) {
	hierarchy, err := cgroupfs.Open(dir, procfs)
	if err == nil {
		return hierarchy, nil
	}
	flag := "--path.cgroupfs"
	if _, mountsErr := cgroupfs.ReadMounts(procfs); dir == "" && mountsErr != nil {
		flag = "--path.procfs"
	}
	return nil, fmt.Errorf("%w (%s)", err, flag)
}

// partialTree says that only a subtree of the cgroups is mounted, or is nil. The whole tree of a node that is a container is no such part.
func partialTree(h *cgroupfs.Hierarchy) error {
	if !h.Partial || h.Container {
		return nil
	}
	return fmt.Errorf("%s is only a part of the cgroup tree, so other cgroups are unseen; mount the host's and name it with --path.cgroupfs", h.Dir)
}
