package cgroupfs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// pollBatch bounds the directories that one Poll reads, and so what a node without inotify watches costs each second.
const pollBatch = 128

// Follower is told of the cgroups that have the memory controller: parents are
// added before their children and removed after them. A v1 cgroup that is renamed
// is removed and then added, with the same id.
type Follower interface {
	Added(Cgroup)
	Removed(Cgroup)
	// Reconfigured means that a limit or request may have changed.
	Reconfigured(Cgroup)
}

// Tree follows a hierarchy with one inotify instance, and polls the directories
// that it cannot watch. It is not safe for concurrent use.
type Tree struct {
	follower Follower
	root     *directory
	inotify  *inotify
	watched  map[int32]*directory
	// renamable holds the directories by id, so that none is followed under two names. It is nil on v2, which cannot rename.
	renamable map[uint64]*directory
	// polled is a queue; removed directories leave it when their turn comes.
	polled    []*directory
	pollCause error
	tooLong   uint64
}

type directory struct {
	Cgroup
	parent    *directory
	children  map[string]*directory
	watch     int32
	hasMemory bool
	removed   bool
	queued    bool
}

// NewTree prepares to follow a hierarchy. Nothing is reported before Start.
func NewTree(h *Hierarchy, follower Follower) *Tree {
	t := &Tree{follower: follower, root: &directory{Cgroup: h.Root()}, watched: map[int32]*directory{}}
	t.inotify, t.pollCause = newInotify()
	if !h.Unified() {
		t.renamable = map[uint64]*directory{}
	}
	return t
}

// Start reports the cgroups that exist.
func (t *Tree) Start() { t.enter(t.root, Cgroup.HasMemoryController) }

// File is readable when Drain has work, and is nil without inotify. The tree owns it.
func (t *Tree) File() *os.File {
	if t.inotify == nil {
		return nil
	}
	return t.inotify.file
}

// Drain reports a batch of changes without blocking, and returns true if there may be more.
func (t *Tree) Drain() bool {
	return t.inotify != nil && t.inotify.read(func(watch int32, mask uint32, name string) {
		switch dir := t.watched[watch]; {
		case mask&unix.IN_Q_OVERFLOW != 0:
			t.refreshAll(t.root)
		case dir == nil:
		case mask&unix.IN_MOVE != 0:
			// What was read of it under this name may have failed while it had another.
			t.leave(dir.children[name])
			t.sync(dir, name, Cgroup.HasMemoryController)
		case mask&unix.IN_ISDIR != 0:
			t.sync(dir, name, Cgroup.HasMemoryController)
		case name == "cgroup.subtree_control":
			for _, child := range dir.children {
				// Turning the controller off and on again resets the limits, and may all be over by now.
				t.reread(child)
			}
		case dir.hasMemory && strings.HasPrefix(name, "memory."):
			t.follower.Reconfigured(dir.Cgroup)
		}
	})
}

// Poll reads the next batch of unwatched directories, and tries again to watch them.
func (t *Tree) Poll() {
	for left, budget := len(t.polled), pollBatch; left > 0 && budget > 0; left-- {
		dir := t.polled[0]
		t.polled[0], t.polled, dir.queued = nil, t.polled[1:], false
		if !dir.removed {
			budget--
			t.watchOrPoll(dir)
			t.refresh(dir)
		}
	}
}

// Polling returns how many directories are polled, and why.
func (t *Tree) Polling() (count int, cause error) {
	if len(t.polled) == 0 {
		return 0, nil
	}
	return len(t.polled), t.pollCause
}

// TooLong counts the times that a cgroup was left out for a path over PATH_MAX.
func (t *Tree) TooLong() uint64 { return t.tooLong }

// Close releases the watches.
func (t *Tree) Close() {
	if t.inotify != nil {
		_ = t.inotify.file.Close()
	}
}

// enter watches before it lists, so that no child slips between the two.
func (t *Tree) enter(dir *directory, hasMemory controllerCheck) {
	t.watchOrPoll(dir)
	t.checkController(dir, hasMemory)
	t.list(dir)
}

func (t *Tree) watchOrPoll(dir *directory) {
	if t.inotify == nil {
		t.failed(dir, t.pollCause)
		return
	}
	if watch, err := t.inotify.watch(dir.Cgroup); !t.failed(dir, err) {
		dir.watch, t.watched[watch] = watch, dir
	}
}

// failed has a directory polled after any error but its removal, of which its parent will tell.
func (t *Tree) failed(dir *directory, err error) bool {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !dir.queued {
		t.polled, t.pollCause, dir.queued = append(t.polled, dir), err, true
	}
	return err != nil
}

func (t *Tree) checkController(dir *directory, hasMemory controllerCheck) {
	has, err := hasMemory(dir.Cgroup)
	if t.failed(dir, err) || has == dir.hasMemory {
		return
	}
	dir.hasMemory = has
	if has {
		if dir.parent != nil && !dir.parent.hasMemory {
			// The word that the parent has the controller is still on its way.
			t.checkController(dir.parent, Cgroup.HasMemoryController)
		}
		t.follower.Added(dir.Cgroup)
	} else {
		t.follower.Removed(dir.Cgroup)
	}
}

// sync makes one child match what is there now. An event's own word is not
// trusted, since the name may have been removed and used again since.
func (t *Tree) sync(parent *directory, name string, hasMemory controllerCheck) {
	childPath := path.Join(parent.Path, name)
	if len(childPath) >= unix.PathMax {
		t.tooLong++
		return
	}
	now, err := parent.hierarchy.Lookup(childPath)
	known := parent.children[name]
	if (t.failed(parent, err) && !errors.Is(err, fs.ErrNotExist)) || (known != nil && known.ID == now.ID) {
		return
	}
	t.leave(known)
	if err == nil {
		t.leave(t.renamable[now.ID])
		if parent.children == nil {
			parent.children = map[string]*directory{}
		}
		child := &directory{Cgroup: now, parent: parent}
		parent.children[path.Base(now.Path)] = child
		if t.renamable != nil {
			t.renamable[now.ID] = child
		}
		t.enter(child, hasMemory)
	}
}

// leave forgets a directory, if there is one, and all below it.
func (t *Tree) leave(dir *directory) {
	if dir == nil {
		return
	}
	delete(dir.parent.children, path.Base(dir.Path))
	delete(t.renamable, dir.ID)
	for _, child := range dir.children {
		t.leave(child)
	}
	// If the path was reused between lookup and watch, the watch is the newcomer's.
	if t.watched[dir.watch] == dir {
		t.inotify.unwatch(dir.watch)
		delete(t.watched, dir.watch)
	}
	dir.removed, dir.children = true, nil
	if dir.hasMemory {
		t.follower.Removed(dir.Cgroup)
	}
}

func (t *Tree) list(dir *directory) {
	names, err := dir.Children()
	if t.failed(dir, err) {
		return
	}
	for name := range dir.children {
		names = append(names, name)
	}
	slices.Sort(names)
	hasMemory := Cgroup.HasMemoryController
	if dir != t.root {
		hasMemory = sameForSiblings()
	}
	for _, name := range slices.Compact(names) {
		t.sync(dir, name, hasMemory)
	}
}

// controllerCheck says whether a cgroup has the memory controller.
type controllerCheck func(Cgroup) (bool, error)

// sameForSiblings reads the answer of one cgroup, and gives it for the rest. Siblings have the
// controllers that their parent hands down, except below the root, where some may be threaded.
func sameForSiblings() controllerCheck {
	var has, known bool
	return func(c Cgroup) (_ bool, err error) {
		if !known {
			has, err = c.HasMemoryController()
			known = err == nil
		}
		return has, err
	}
}

func (t *Tree) reread(dir *directory) {
	t.checkController(dir, Cgroup.HasMemoryController)
	if dir.hasMemory {
		t.follower.Reconfigured(dir.Cgroup)
	}
}

func (t *Tree) refresh(dir *directory) {
	t.reread(dir)
	t.list(dir)
}

func (t *Tree) refreshAll(dir *directory) {
	t.refresh(dir)
	for _, child := range dir.children {
		t.refreshAll(child)
	}
}
