//go:build guest

package notify

import (
	"errors"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/testenv/scene"
)

// rig polls a Fallback on cgroup v1 by a clock of its own, so that a slow guest changes nothing.
type rig struct {
	*Fallback
	t   *testing.T
	now time.Time
}

func newRig(t *testing.T, options Options) *rig {
	t.Helper()
	scene.RequireGuest()
	r := &rig{t: t}
	var err error
	options.Procfs = "/proc"
	options.Hierarchy, err = cgroupfs.Find("/proc")
	r.must(err)
	t.Cleanup(options.Hierarchy.Close)
	if options.Hierarchy.Unified() {
		t.Fatal("this needs a guest with cgroup v1")
	}
	r.Fallback, err = New(options)
	r.must(err)
	t.Cleanup(r.Close)
	r.Track(source.Cgroup{ID: cgroupfs.RootID, Path: "/"}, false)
	r.now = time.Now().Add(time.Hour)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) newCgroup(path string) (*scene.Cgroup, *cgroup) {
	r.t.Helper()
	made := scene.NewCgroup(r.t, path, scene.Limits{Limit: 8})
	found, err := r.options.Hierarchy.Lookup(path)
	r.must(err)
	r.Track(source.Cgroup{ID: found.ID, ParentID: cgroupfs.RootID, Path: path}, true)
	return made, r.listeners.cgroups[found.ID]
}

// pollFor polls through some seconds, each of which ends in a tick, and returns the observations, which must all be a T.
func pollFor[T source.Observation](r *rig, seconds int) (all []T) {
	r.t.Helper()
	for i := range 20 * seconds {
		r.now = r.now.Add(time.Second / 20)
		seen, _ := r.Poll(r.now, i%20 == 19)
		for _, observation := range seen {
			one, ok := observation.(T)
			if !ok {
				r.t.Fatalf("got a %T: %+[1]v", observation)
			}
			all = append(all, one)
		}
	}
	return all
}

// withholdLog hides the kernel log's new records until release is called.
func (r *rig) withholdLog() (release func()) {
	r.must(r.logErr)
	empty, err := unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	r.must(err)
	kmsg := r.log.FD
	r.log.FD = empty
	return func() {
		r.log.FD = kmsg
		r.must(unix.Close(empty))
		r.matcher.ReadLog(r.now)
	}
}

func killIn(c *scene.Cgroup) int {
	p := c.Start("exec " + scene.Hog(32))
	p.WaitKilled()
	return p.PID
}

func TestGuestAFailedPressureCounterIsReplaced(t *testing.T) {
	r := newRig(t, Options{Pressure: true})
	made, c := r.newCgroup("/reader")
	descriptors := r.listeners.descriptors
	// reclaim returns how many windows it closed, by a counter that the Fallback does not know.
	reclaim := func() uint64 {
		reference, err := c.PressureCounter(cgroupfs.Low)
		r.must(err)
		defer reference.Close()
		scene.DropCaches(t)
		made.Start("exec dd if=/data/big of=/dev/null bs=64k count=640").Wait()
		// The kernel signals from a work queue, which has long been idle by then.
		time.Sleep(time.Second)
		windows, err := reference.Value()
		r.must(err)
		return windows
	}
	counts := func(when string) {
		want := reclaim()
		if got := pollFor[*source.Pressure](r, 2); want == 0 || len(got) != 1 || got[0].Err != nil || got[0].CgroupID != c.ID || got[0].Windows.Low != want {
			t.Fatalf("%s: got %+v, want %d windows", when, got, want)
		}
	}
	counts("at first")

	directory, err := unix.Open("/", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	r.must(err)
	r.must(errors.Join(unix.Dup3(directory, c.pressure.medium.FD(), unix.O_CLOEXEC), unix.Close(directory)))
	reclaim()
	if got := pollFor[*source.Pressure](r, 1); len(got) != 1 || !errors.Is(got[0].Err, unix.EISDIR) || len(r.Status().Warnings) != 1 {
		t.Fatalf("after the failure: got %+v and %+v", got, r.Status())
	}
	if got := pollFor[*source.Pressure](r, 1); len(got) != 1 || *got[0] != (source.Pressure{CgroupID: c.ID}) || len(r.Status().Warnings) != 0 {
		t.Fatalf("a second later: got %+v and %+v", got, r.Status())
	}
	counts("after the replacement")
	if r.listeners.descriptors != descriptors {
		t.Errorf("%d descriptors are left to spend, want %d", r.listeners.descriptors, descriptors)
	}
}

func TestGuestAKillIsReportedOnceWhenItsLineComesLate(t *testing.T) {
	for _, secondsLate := range []int{1, 10} {
		r := newRig(t, Options{Kills: true})
		made, c := r.newCgroup("/late")
		release := r.withholdLog()
		killIn(made)
		got := pollFor[*source.Kill](r, secondsLate)
		if len(got) != 1 || got[0].CgroupID != c.ID || got[0].Domain != "/late" || got[0].Visits != 1 || got[0].Victims[0].PID != 0 {
			t.Fatalf("%d s: the counters alone gave %+v", secondsLate, got)
		}
		release()
		if !r.Holding() {
			t.Fatalf("%d s: the log had no kill", secondsLate)
		}
		if got := pollFor[*source.Kill](r, 5); len(got) != 0 || r.Holding() {
			t.Errorf("%d s: the late line gave %+v", secondsLate, got)
		}
		pid := killIn(made)
		if got := pollFor[*source.Kill](r, 5); len(got) != 1 || got[0].Victims[0].PID != pid {
			t.Errorf("%d s: the next kill gave %+v", secondsLate, got)
		}
		made.Remove()
	}
}

func TestGuestALateLineDoesNotTakeAnotherKillsPlace(t *testing.T) {
	r := newRig(t, Options{Kills: true})
	a, _ := r.newCgroup("/a")
	b, _ := r.newCgroup("/b")
	release := r.withholdLog()
	killIn(a)
	kills := pollFor[*source.Kill](r, 4)
	killIn(b)
	release()
	kills = append(kills, pollFor[*source.Kill](r, 3)...)
	if len(kills) != 2 || kills[0].Victims[0].Cgroup != "/a" || kills[1].Victims[0].Cgroup != "/b" {
		t.Errorf("got %+v, want one kill in /a and then one in /b", kills)
	}
}

func TestGuestACgroupCanBeTrackedAgain(t *testing.T) {
	r := newRig(t, Options{Kills: true, Pressure: true})
	made, c := r.newCgroup("/again")
	descriptors := r.listeners.descriptors
	for range 2 {
		pid := killIn(made)
		got := slices.DeleteFunc(pollFor[source.Observation](r, 3), func(o source.Observation) bool {
			_, isPressure := o.(*source.Pressure)
			return isPressure
		})
		if len(got) != 1 || got[0].(*source.Kill).CgroupID != c.ID || got[0].(*source.Kill).Victims[0].PID != pid {
			t.Fatalf("got %+v, want the kill of %d", got, pid)
		}
		r.Forget(c.ID)
		r.Track(source.Cgroup{ID: c.ID, ParentID: cgroupfs.RootID, Path: c.Path}, false)
	}
	if r.listeners.descriptors != descriptors {
		t.Errorf("%d descriptors are left, want %d", r.listeners.descriptors, descriptors)
	}
}

func TestGuestOnlyAnOlderInitShowsThatTheVictimWasNotMain(t *testing.T) {
	r := newRig(t, Options{Kills: true})
	made, c := r.newCgroup("/restarted")
	before := time.Now()
	made.Start("exec sleep 1000")
	scene.Eventually(t, "the init", func() bool { return len(made.PIDs()) == 1 })
	for killed, known := range map[time.Time]bool{before: false, time.Now().Add(time.Second): true} {
		victim := event.Victim{Process: event.Process{PID: 1 << 30}}
		newProcfs("/proc", r.listeners).FindMain(&victim, c.ID, killed)
		if (victim.Main != nil) != known || (known && *victim.Main) {
			t.Errorf("killed at %s, with an init from just after %s: main is %v", killed, before, victim.Main)
		}
	}
}
