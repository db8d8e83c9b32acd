package probe

import (
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/source"
)

// enterNode gives a record the paths of a node whose root cgroup has that id. It returns false for
// a record of another node, which only the programs of an earlier release can have made.
func enterNode(record *bpf.Record, root uint64) bool {
	if root == 0 {
		return true
	}
	var victims []bpf.Task
	for _, victim := range record.Victims {
		if moveIntoNode(&victim, root) {
			victims = append(victims, victim)
		}
	}
	if len(victims) == 0 && len(record.Victims) > 0 {
		return false
	}
	record.Victims = victims
	switch {
	case record.Actor == nil || moveIntoNode(record.Actor, root):
	case record.Kind == bpf.Signal, record.Kind == bpf.Sigkill:
		// A killer on the host has no pid or cgroup on the node, but its name says what happened.
		record.Actor = &bpf.Task{Comm: record.Actor.Comm}
	default:
		record.Actor = nil
	}
	return true
}

// moveIntoNode returns false for a task outside the node. The levels above the node stay, since their limits apply.
func moveIntoNode(task *bpf.Task, root uint64) bool {
	top := slices.IndexFunc(task.Levels, func(level bpf.Level) bool { return level.ID == root })
	if top < 0 {
		return false
	}
	// Tasks of one cgroup share their levels.
	levels, prefix := slices.Clone(task.Levels), task.Levels[top].Path
	for i := range levels {
		switch {
		case i < top:
			levels[i].Path = source.AboveNode
		case i == top:
			levels[i].Path = "/"
		default:
			levels[i].Path = strings.TrimPrefix(levels[i].Path, prefix)
		}
	}
	task.Levels = levels
	if task.Detail != nil && task.Detail.PPID == 0 {
		task.Detail.ParentComm = ""
	}
	return true
}
