//go:build guest

package cgroupfs

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/testenv/scene"
)

// recorder is a Follower that fails the test when the tree breaks its contract.
type recorder struct {
	t    *testing.T
	tree *Tree
	live map[string]uint64
	// log has "+path" for Added, "-path" for Removed and "~path" for Reconfigured.
	log []string
}

// follow starts a tree on a hierarchy that has nothing but /t and what the script makes there.
func follow(t *testing.T, h *Hierarchy, script string) *recorder {
	t.Helper()
	r := &recorder{t: t, live: map[string]uint64{}}
	must(t, os.Mkdir(h.Dir+"/t", 0o755))
	t.Cleanup(func() { scene.Shell(t, "find "+h.Dir+"/t -depth -type d -exec rmdir {} +") })
	r.run(script)
	r.tree = NewTree(h, r)
	t.Cleanup(r.tree.Close)
	r.tree.Start()
	return r
}

func (r *recorder) Added(c Cgroup) {
	for other, id := range r.live {
		if other == c.Path || id == c.ID {
			r.t.Errorf("%s was added while %s had its path or id", c.Path, other)
		}
	}
	if c.Path != "/" && r.live[path.Dir(c.Path)] == 0 {
		r.t.Errorf("%s was added before its parent", c.Path)
	}
	r.live[c.Path], r.log = c.ID, append(r.log, "+"+c.Path)
}

func (r *recorder) Removed(c Cgroup) {
	if r.live[c.Path] != c.ID {
		r.t.Errorf("%s was removed with id %d, and added with %d", c.Path, c.ID, r.live[c.Path])
	}
	delete(r.live, c.Path)
	for other := range r.live {
		if cgrouppath.Within(other, c.Path) {
			r.t.Errorf("%s was removed before %s", c.Path, other)
		}
	}
	r.log = append(r.log, "-"+c.Path)
}

func (r *recorder) Reconfigured(c Cgroup) { r.log = append(r.log, "~"+c.Path) }

func (r *recorder) run(script string) string {
	r.t.Helper()
	return scene.Shell(r.t, "cd "+scene.MemoryRoot()+"/t; "+script)
}

// after runs a script in /t, checks that the follower then knows exactly the
// cgroups that exist, and returns what it was told since the last call.
func (r *recorder) after(script string) (log []string) {
	r.t.Helper()
	r.run(script)
	for more := true; more; {
		more = r.tree.Drain()
	}
	r.tree.Poll()
	existing := strings.Fields(r.run("cd ..; find t -type d"))
	for _, name := range existing {
		if c := lookup(r.t, r.tree.root.hierarchy, name); r.live[c.Path] != c.ID {
			r.t.Errorf("%s has id %d, and is known as %d", c.Path, c.ID, r.live[c.Path])
		}
	}
	if len(r.live) != len(existing)+1 {
		r.t.Errorf("the follower knows %v, and %v exist", r.live, existing)
	}
	log, r.log = r.log, nil
	return log
}

func (r *recorder) expect(script string, want ...string) {
	r.t.Helper()
	if got := r.after(script); !slices.Equal(got, want) {
		r.t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

// watches is how many the kernel holds for the tree.
func (r *recorder) watches() int {
	return strings.Count(scene.Read(r.t, fmt.Sprintf("/proc/self/fdinfo/%d", r.tree.inotify.fd)), "inotify wd:")
}

func TestGuestTreeAddsParentsFirstAndRemovesThemLast(t *testing.T) {
	r := follow(t, v1Hierarchy(t), "mkdir -p old/child")
	r.expect("true", "+/", "+/t", "+/t/old", "+/t/old/child")
	r.expect("mkdir -p a/b/c", "+/t/a", "+/t/a/b", "+/t/a/b/c")
	r.expect("echo 8M >a/b/memory.limit_in_bytes", "~/t/a/b")
	r.expect("rmdir -p a/b/c old/child", "-/t/a/b/c", "-/t/a/b", "-/t/a", "-/t/old/child", "-/t/old")
	r.expect("mkdir brief; rmdir brief")
	if n := r.watches(); n != 2 {
		t.Errorf("%d watches are left, want those of / and /t", n)
	}
}

func TestGuestTreeTellsAReusedPathFromItsFirstOwner(t *testing.T) {
	r := follow(t, v1Hierarchy(t), "mkdir -p a/b")
	r.after("true")
	r.expect("rmdir a/b; mkdir a/b", "-/t/a/b", "+/t/a/b")
	r.after("rmdir -p a/b; mkdir -p a/b")
	r.expect("mkdir a/b/c", "+/t/a/b/c")
}

func TestGuestTreeFollowsARename(t *testing.T) {
	r := follow(t, v1Hierarchy(t), "mkdir -p old/child")
	r.after("true")
	r.expect("mv old new", "-/t/old/child", "-/t/old", "+/t/new", "+/t/new/child")
	r.expect("mkdir new/child/more", "+/t/new/child/more")
}

func TestGuestTreeKeepsACgroupThatIsRenamedBackAndForth(t *testing.T) {
	r := follow(t, v1Hierarchy(t), "mkdir -p a/child")
	r.after("true")
	a, b := scene.MemoryRoot()+"/t/a", scene.MemoryRoot()+"/t/b"
	done := make(chan error)
	go func() {
		var err error
		for i := 0; i < 300 && err == nil; i++ {
			err = errors.Join(os.Rename(a, b), os.Rename(b, a))
		}
		done <- err
	}()
	for renaming := true; renaming; r.tree.Drain() {
		select {
		case err := <-done:
			must(t, err)
			renaming = false
		default:
		}
	}
	r.after("true")
	r.expect("mkdir a/child/more", "+/t/a/child/more")
}

func TestGuestTreeRecoversFromAQueueOverflow(t *testing.T) {
	h := v1Hierarchy(t)
	scene.Set(t, "/proc/sys/fs/inotify/max_queued_events", 4)
	r := follow(t, h, "mkdir -p gone/child reused kept")
	r.after("true")
	log := r.after("mkdir $(seq 20); rmdir -p gone/child reused; mkdir -p reused kept/deep/er; echo 8M >kept/memory.limit_in_bytes")
	// The root is reconfigured only when all is read again.
	if !slices.Contains(log, "~/") || !slices.Contains(log, "~/t/kept") {
		t.Errorf("got %q", log)
	}
	r.expect("mkdir 20/later", "+/t/20/later")
	if n := r.watches(); n != len(r.live) {
		t.Errorf("%d watches for %d cgroups", n, len(r.live))
	}
}

func TestGuestTreePollsWhileOutOfWatches(t *testing.T) {
	h := v1Hierarchy(t)
	const limit = "/proc/sys/fs/inotify/max_user_watches"
	scene.Set(t, limit, 2)
	r := follow(t, h, "mkdir a")
	r.after("mkdir a/b")
	if n, cause := r.tree.Polling(); n != 2 || !strings.Contains(fmt.Sprint(cause), "raise fs.inotify.max_user_watches") {
		t.Errorf("polling %d because %v", n, cause)
	}
	scene.Write(t, limit, 100)
	r.after("rmdir a/b")
	r.after("true")
	if n, cause := r.tree.Polling(); n != 0 || cause != nil {
		t.Errorf("with watches to spare, polling %d because %v", n, cause)
	}
}
