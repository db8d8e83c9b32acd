// Package workload turns a cgroup path into the container, unit or job that
// people know, and finds the memory that it was promised.
package workload

import (
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// ExecPrefix starts the name of a cgroup that `oomwhy exec` made.
const ExecPrefix = "oomwhy-exec-"

// Identity is what a cgroup's path alone says about its workload.
type Identity struct {
	event.Workload
	// Group marks a cgroup that only holds other workloads, such as a slice or a pod.
	Group bool
}

// Identify returns the workload that the cgroup at path belongs to. Its Cgroup
// is a prefix of path, and identifying that prefix gives the same Cgroup and
// the same labels. The innermost container or job wins. A path of no known
// shape is a workload of its own. Identify does no I/O.
func Identify(path string) Identity {
	if path == "/" {
		return Identity{Workload: event.Workload{Cgroup: path, Runtime: runtimeHost}, Group: true}
	}
	var w walk
	for start := 0; start < len(path); {
		name, _, _ := strings.Cut(path[start:], "/")
		end := start + len(name)
		if name != "" {
			w.step(path[:end], name)
		}
		start = end + 1
	}
	if w.found.Cgroup == "" {
		w.found.Cgroup = path
	}
	return w.found
}

// The values of Workload.Runtime that more than one rule or lookup uses.
const (
	runtimeHost       = "host"
	runtimeSystemd    = "systemd"
	runtimeKubernetes = "kubernetes"
	runtimeCRI        = "cri" // a pod's container whose path does not name the runtime
	runtimeUnknown    = "unknown"
	runtimeContainerd = "containerd"
	runtimeCRIO       = "cri-o"
	runtimeDocker     = "docker"
	runtimePodman     = "podman"
	runtimeKata       = "kata"
	runtimeECS        = "ecs"
	runtimeYARN       = "yarn"
	runtimeSlurm      = "slurm"
)

// The values of Workload.Unit for the process that watches a container.
const (
	unitConmon  = "conmon"
	unitMonitor = "monitor"
)

// isMonitor reports whether w carries a container's id without being that container.
func isMonitor(w *event.Workload) bool { return w.Unit == unitConmon || w.Unit == unitMonitor }
