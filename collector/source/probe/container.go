package probe

import (
	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// ContainerOf describes the node to the programs, if it is a container.
func ContainerOf(hierarchy *cgroupfs.Hierarchy, procfs string) bpf.Container {
	if !hierarchy.Container {
		return bpf.Container{}
	}
	return bpf.Container{CgroupID: hierarchy.Root().ID, NamespacesUp: proc.NamespacesUp(procfs)}
}
