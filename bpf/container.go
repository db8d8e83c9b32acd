package bpf

import (
	"fmt"

	"github.com/cilium/ebpf"
)

// Container describes a node that is a container. The zero value is the host.
type Container struct {
	// CgroupID is that of the node's root cgroup. Tasks outside it are not recorded.
	CgroupID uint64
	// NamespacesUp is how far the node's pid namespace is above this process's. Records give the pids of that namespace.
	NamespacesUp int
}

// containerConstants are those of c/container.h.
func (l *Loader) containerConstants(c Container) (map[string]any, error) {
	if c.CgroupID == 0 {
		return nil, nil
	}
	namespace, level, err := l.findPIDNamespace(c.NamespacesUp)
	if err != nil {
		return nil, fmt.Errorf("find the node's pid namespace: %w", withFix(err))
	}
	return map[string]any{killsVarNodeCgroupId: c.CgroupID, killsVarNodePidNamespace: namespace, killsVarNodePidLevel: level}, nil
}

// findPIDNamespace asks a program, since no system call tells a process of the namespaces above its own.
func (l *Loader) findPIDNamespace(up int) (address, level uint64, err error) {
	spec, err := loadPidns()
	if err != nil {
		return 0, 0, err
	}
	collection, err := l.load(spec, []string{pidnsProgFindNamespace}, nil, nil)
	if err != nil {
		return 0, 0, err
	}
	defer collection.Close()
	_, err = collection.Programs[pidnsProgFindNamespace].Run(&ebpf.RunOptions{Context: uint64(up)})
	if err == nil {
		err = collection.Variables[pidnsVarFoundNamespace].Get(&address)
	}
	if err == nil {
		err = collection.Variables[pidnsVarFoundLevel].Get(&level)
	}
	return address, level, err
}
