//go:build guest

package cgroupfs

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func v1Hierarchy(t *testing.T) *Hierarchy {
	t.Helper()
	scene.RequireGuest()
	h, err := Find("/proc")
	must(t, err)
	t.Cleanup(h.Close)
	if h.Unified() {
		t.Fatal("this needs a guest with cgroup v1")
	}
	return h
}

func lookup(t *testing.T, h *Hierarchy, cgroupPath string) Cgroup {
	t.Helper()
	c, err := h.Lookup(cgroupPath)
	must(t, err)
	return c
}

func pressureCounter(t *testing.T, h *Hierarchy, cgroupPath string, level Level) *Counter {
	t.Helper()
	counter, err := lookup(t, h, cgroupPath).PressureCounter(level)
	must(t, err)
	t.Cleanup(func() { must(t, counter.Close()) })
	return counter
}

func value(t *testing.T, counter *Counter) uint64 {
	t.Helper()
	n, err := counter.Value()
	must(t, err)
	return n
}

// signal raises an eventfd as the kernel does.
func signal(t *testing.T, fd int, times uint64) {
	t.Helper()
	_, err := unix.Write(fd, binary.NativeEndian.AppendUint64(nil, times))
	must(t, err)
}

func readable(fd int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return n == 1
}

func openDescriptors(t *testing.T) int {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(entries)
}

func TestGuestCounterAddsUpTheValuesRead(t *testing.T) {
	h := v1Hierarchy(t)
	counter := pressureCounter(t, h, scene.NewCgroup(t, "/sum", scene.Limits{}).Path, Low)
	var want uint64
	for _, times := range []uint64{0, 5, 0, 1, 1 << 40} {
		if signal(t, counter.FD(), times); readable(counter.FD()) != (times > 0) {
			t.Errorf("after %d signals, readable is %t", times, times == 0)
		}
		if want += times; value(t, counter) != want {
			t.Fatalf("got %d, want %d", value(t, counter), want)
		}
	}
}

func TestGuestCounterCountsItsOwnLimitOnly(t *testing.T) {
	h := v1Hierarchy(t)
	limited, inner := scene.NewCgroup(t, "/top/limited", scene.Limits{Limit: 8}), scene.NewCgroup(t, "/top/limited/inner", scene.Limits{})
	unheard := scene.NewCgroup(t, "/top/unheard", scene.Limits{Limit: 8})
	low, medium, critical := pressureCounter(t, h, limited.Path, Low), pressureCounter(t, h, limited.Path, Medium), pressureCounter(t, h, limited.Path, Critical)
	above, below := pressureCounter(t, h, "/top", Low), pressureCounter(t, h, inner.Path, Low)

	// In the default mode, /top would hear the cgroup that has no listener of its own.
	for _, c := range []*scene.Cgroup{unheard, inner} {
		scene.DropCaches(t)
		if status := c.Start("exec dd if=/data/big of=/dev/null bs=64k count=640").Wait(); status != 0 {
			t.Fatalf("the reader's status is %d", status)
		}
	}
	scene.Eventually(t, "several windows", func() bool { return value(t, low) > 1 })
	if c, m, l := value(t, critical), value(t, medium), value(t, low); l < m || m < c {
		t.Errorf("low %d, medium %d, critical %d", l, m, c)
	}
	if a, b := value(t, above), value(t, below); a != 0 || b != 0 {
		t.Errorf("the parent counted %d and the child %d, want none", a, b)
	}
}

func TestGuestCounterFailureSticks(t *testing.T) {
	h := v1Hierarchy(t)
	c := scene.NewCgroup(t, "/failing", scene.Limits{})
	counter := pressureCounter(t, h, c.Path, Low)
	eventfd, err := unix.Dup(counter.FD())
	must(t, err)
	defer unix.Close(eventfd)

	must(t, unix.Dup3(h.fd, counter.FD(), unix.O_CLOEXEC))
	_, first := counter.Value()
	if !errors.Is(first, unix.EISDIR) {
		t.Fatalf("reading a directory gave %v", first)
	}
	must(t, unix.Dup3(eventfd, counter.FD(), unix.O_CLOEXEC))
	signal(t, eventfd, 3)
	if n, err := counter.Value(); n != 0 || !errors.Is(err, first) {
		t.Errorf("with its eventfd back it gave %d, %v; want %v", n, err, first)
	}
	if n := value(t, pressureCounter(t, h, c.Path, Low)); n != 0 {
		t.Errorf("a replacement starts at %d", n)
	}
}

func TestGuestRemovalIsNoCount(t *testing.T) {
	h := v1Hierarchy(t)
	c := scene.NewCgroup(t, "/removed", scene.Limits{})
	oom, err := lookup(t, h, c.Path).OOMCounter()
	must(t, err)
	defer oom.Close()
	counters := []*Counter{oom, pressureCounter(t, h, c.Path, Low), pressureCounter(t, h, c.Path, Critical)}

	// A newcomer at the same path must not make the cgroup look alive.
	c.Remove()
	scene.NewCgroup(t, c.Path, scene.Limits{})
	for _, counter := range counters {
		scene.Eventually(t, "the kernel's last signal", func() bool { return readable(counter.FD()) })
		for range 2 {
			if n, err := counter.Value(); n != 0 || !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %d, %v", n, err)
			}
		}
	}
}

func TestGuestCounterReleasesEverything(t *testing.T) {
	h := v1Hierarchy(t)
	c := scene.NewCgroup(t, "/closed", scene.Limits{})
	before := openDescriptors(t)
	counter := pressureCounter(t, h, c.Path, Low)
	if held := openDescriptors(t) - before; held != 1 {
		t.Errorf("a counter holds %d descriptors, want 1", held)
	}
	must(t, counter.Close())
	if _, err := counter.Value(); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close, Value gives %v", err)
	}
	if _, err := lookup(t, h, c.Path).PressureCounter("extreme"); !errors.Is(err, unix.EINVAL) {
		t.Errorf("an unknown level gives %v", err)
	}
	if left := openDescriptors(t) - before; left != 0 {
		t.Errorf("%d descriptors are left", left)
	}
}

func TestGuestOwnOOMCounterLeavesOutAncestors(t *testing.T) {
	h := v1Hierarchy(t)
	pod := scene.NewCgroup(t, "/pod", scene.Limits{Limit: 12})
	small, unlimited := scene.NewCgroup(t, "/pod/small", scene.Limits{Limit: 4}), scene.NewCgroup(t, "/pod/unlimited", scene.Limits{})
	before := openDescriptors(t)
	counters := map[*scene.Cgroup]*OwnOOMCounter{}
	for _, c := range []*scene.Cgroup{pod, small, unlimited} {
		counter, err := lookup(t, h, c.Path).OwnOOMCounter()
		must(t, err)
		counters[c] = counter
	}
	if held := openDescriptors(t) - before; held != 5 {
		t.Errorf("the counters hold %d descriptors, want 5", held)
	}
	counts := map[*scene.Cgroup]uint64{}
	for _, step := range []struct{ victim, domain *scene.Cgroup }{{unlimited, pod}, {small, small}, {unlimited, pod}} {
		step.victim.Start("exec " + scene.Hog(32)).WaitKilled()
		for c, counter := range counters {
			count, err := counter.Value()
			must(t, err)
			if (count > counts[c]) != (c == step.domain) {
				t.Errorf("after an OOM of %s, %s went from %d to %d", step.domain.Path, c.Path, counts[c], count)
			}
			counts[c] = count
		}
	}
	small.Remove()
	scene.Eventually(t, "the removal to show", func() bool {
		_, err := counters[small].Value()
		return errors.Is(err, fs.ErrNotExist)
	})
	before = openDescriptors(t)
	for _, counter := range counters {
		must(t, errors.Join(counter.Close(), counter.Close()))
	}
	if released := before - openDescriptors(t); released != 5 {
		t.Errorf("closing released %d descriptors, want 5", released)
	}
}
