package workload

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, so their durations are exact and cost nothing.

func container(n int) Identity { return Identify(fmt.Sprintf("/docker/%064x", n)) }

func withDirectory(t *testing.T, lookUp func(string) *record, test func(*testing.T, *Directory)) {
	synctest.Test(t, func(t *testing.T) {
		d := NewDirectory(Config{})
		d.lookUp = lookUp
		test(t, d)
		d.Close()
		time.Sleep(time.Hour) // for the lookups still running
	})
}

func slowly(delay time.Duration) func(string) *record {
	return func(cgroup string) *record {
		time.Sleep(delay)
		return &record{name: cgroup}
	}
}

func TestANameOutlivesItsStateUntilTheLastForget(t *testing.T) {
	var state atomic.Pointer[record]
	state.Store(&record{name: "web"})
	withDirectory(t, func(string) *record { return state.Load() }, func(t *testing.T, d *Directory) {
		id := container(1)
		d.Track(id)
		synctest.Wait()
		state.Store(nil)
		d.Track(id) // restarted under the same path before the first Forget
		d.Forget(id)
		if name := d.Await(id, time.Second).Name; name != "web" {
			t.Errorf("got %q after one Forget of two", name)
		}
		d.Forget(id)
		if name := d.Describe(id).Name; name != "" || len(d.entries) != 0 {
			t.Errorf("%q and %d entries are left", name, len(d.entries))
		}
	})
}

func TestStateThatAppearsLateIsFound(t *testing.T) {
	var state atomic.Pointer[record]
	withDirectory(t, func(string) *record { return state.Load() }, func(t *testing.T, d *Directory) {
		d.Track(container(1))
		d.Track(container(2))
		time.Sleep(time.Second)
		state.Store(&record{name: "web"})
		if d.Await(container(1), time.Millisecond).Name != "web" {
			t.Error("Await did not look again")
		}
		time.Sleep(2 * time.Second)
		if d.Describe(container(2)).Name != "web" {
			t.Error("the retries did not find it")
		}
	})
}

func TestLookupsAreBounded(t *testing.T) {
	for name, test := range map[string]struct {
		path    string
		then    func(*Directory, Identity)
		lookups int32
		entries int
	}{
		"never found":   {"/docker/" + idA, func(*Directory, Identity) {}, 1 + maxRetries, 1},
		"forgotten":     {"/docker/" + idA, (*Directory).Forget, 1, 0},
		"closed":        {"/docker/" + idA, func(d *Directory, _ Identity) { d.Close() }, 1, 1},
		"unknown shape": {"/a/b", func(d *Directory, id Identity) { d.Await(id, time.Second) }, 1, 1},
		"a unit":        {"/system.slice/a.service", func(d *Directory, id Identity) { d.Await(id, time.Second) }, 0, 0},
	} {
		var lookups atomic.Int32
		withDirectory(t, func(string) *record { lookups.Add(1); return nil }, func(t *testing.T, d *Directory) {
			d.Track(Identify(test.path))
			synctest.Wait()
			test.then(d, Identify(test.path))
			time.Sleep(time.Hour)
			if lookups.Load() != test.lookups || len(d.entries) != test.entries {
				t.Errorf("%s: %d lookups and %d entries", name, lookups.Load(), len(d.entries))
			}
		})
	}
}

func TestAnEventGoesAheadOfTenThousandTracks(t *testing.T) {
	withDirectory(t, slowly(10*time.Millisecond), func(t *testing.T, d *Directory) {
		const tracked = 10_000
		for n := range tracked {
			d.Track(container(n))
		}
		for _, id := range []Identity{container(tracked / 2), container(tracked)} {
			if d.Await(id, 25*time.Millisecond).Name != id.Cgroup {
				t.Errorf("%s waited behind the queue", id.Cgroup)
			}
		}
		time.Sleep(time.Hour)
		for n := range tracked {
			if id := container(n); d.Describe(id).Name != id.Cgroup {
				t.Fatalf("%s has no name", id.Cgroup)
			}
		}
		if d.Drops() != 0 || len(d.entries) != tracked || d.workers != 0 {
			t.Errorf("%d drops, %d entries, %d workers", d.Drops(), len(d.entries), d.workers)
		}
	})
}

func TestAHungDiskCostsOneWait(t *testing.T) {
	withDirectory(t, slowly(time.Minute), func(t *testing.T, d *Directory) {
		var waits []time.Duration
		await := func(n int, limit time.Duration) Details {
			defer func(start time.Time) { waits = append(waits, time.Since(start)) }(time.Now())
			return d.Await(container(n), limit)
		}
		for n := range 3 {
			if got := await(n, time.Second); got.ContainerID != container(n).ContainerID {
				t.Errorf("the id is lost: %+v", got)
			}
		}
		time.Sleep(2 * time.Minute) // the disk answers
		await(3, time.Hour)
		if !slices.Equal(waits, []time.Duration{time.Second, 0, 0, time.Minute}) || d.Drops() != 3 {
			t.Errorf("waits %v and %d drops", waits, d.Drops())
		}
	})
}

func TestAFullDirectoryCountsAndStillNamesEvents(t *testing.T) {
	withDirectory(t, slowly(time.Second), func(t *testing.T, d *Directory) {
		for n := range maxTracked + 1 {
			d.Track(container(n))
		}
		if last := container(maxTracked); d.Await(last, time.Minute).Name != last.Cgroup || d.Drops() != 1 {
			t.Errorf("no name, or %d drops", d.Drops())
		}
	})
}

func TestCloseEndsEveryWait(t *testing.T) {
	withDirectory(t, slowly(time.Minute), func(t *testing.T, d *Directory) {
		var returned atomic.Int32
		for n := range 2 * maxWorkers {
			d.Track(container(n))
			go func() {
				d.Await(container(n), time.Hour)
				returned.Add(1)
			}()
		}
		synctest.Wait()
		d.Close()
		synctest.Wait()
		if returned.Load() != 2*maxWorkers {
			t.Errorf("%d calls returned", returned.Load())
		}
	})
}
