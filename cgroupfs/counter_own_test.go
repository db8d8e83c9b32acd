package cgroupfs

import "testing"

func TestOwnOOMsLeaveOutTheParents(t *testing.T) {
	own := OwnOOMs{ParentStart: 5}
	for _, step := range []struct {
		what                string
		count, parent, want uint64
	}{
		{"nothing yet", 0, 5, 0},
		{"the parent is signalled first", 0, 6, 0},
		{"and then the cgroup", 1, 6, 0},
		{"its own limit runs out", 2, 6, 1},
		{"the parent is ahead again", 2, 7, 1},
		{"the cgroup catches up", 3, 7, 1},
		{"both run out between two readings", 6, 8, 3},
	} {
		if got := own.Update(step.count, step.parent); got != step.want {
			t.Errorf("%s: got %d, want %d", step.what, got, step.want)
		}
	}
}
