package profiles

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const space, here, there = 7, 0x5000_0000, 0x6000_0000

func at(address uint64, function string) bpf.Charge {
	charge := through(function, "main")
	charge.Space, charge.Address = space, address
	return charge
}

func (k *kernel) release(r bpf.Release) { k.locked(func() { k.ring = append(k.ring, r) }) }

func TestWhatWasGivenBackIsLeftOut(t *testing.T) {
	unmapHere, exit := bpf.Release{Space: space, Start: here, End: here + 4096}, bpf.Release{Space: space, End: 1<<64 - 1, Exited: true}
	move := bpf.Release{Space: space, Start: here - 4096, End: here + 4096, MovedTo: there - 4096}
	both, onlyLeak := []string{"90 [cache main] false", "60 [session main] false"}, []string{"60 [session main] false"}
	for name, test := range map[string]struct {
		// The workload takes 90 batches in cache, has the releases before, takes 60 at the same address in session, and has those after.
		before, after []bpf.Release
		want          []string
	}{
		"scratch, whose address the leak then takes": {before: []bpf.Release{unmapHere}, want: onlyLeak},
		"the page beside it":                         {before: []bpf.Release{{Space: space, Start: here - 4096, End: here}}, want: both},
		"another process's page":                     {before: []bpf.Release{{Space: space + 1, Start: here, End: here + 4096}}, want: both},
		"a block that realloc moved":                 {before: []bpf.Release{move, unmapHere}, want: both},
		"a block that was moved and freed":           {before: []bpf.Release{move, {Space: space, Start: there, End: there + 4096}}, want: onlyLeak},
		"an orderly shutdown":                        {after: []bpf.Release{unmapHere, exit}, want: both},
		"the victim's exit, with others going on":    {before: []bpf.Release{exit}, want: both},
	} {
		t.Run(name, func(t *testing.T) {
			withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
				s.Arm([]uint64{1})
				k.charge(90, at(here, "cache"))
				for _, r := range test.before {
					k.release(r)
				}
				k.charge(60, at(here, "session"))
				for _, r := range test.after {
					k.release(r)
				}
				e := profileOfKill(s)
				if p := e.Profile; !slices.Equal(summary(e), test.want) || p.Measure != event.MeasureKept || p.TotalBytes+p.GivenBackBytes != 150*batch || p.Doubt != "" {
					t.Errorf("got %q in %+v", summary(e), p)
				}
			})
		})
	}
}

func TestAWorkerThatEndedHasGivenItsMemoryBack(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		s.Arm([]uint64{1})
		k.charge(90, at(here, "cache"))
		k.release(bpf.Release{Space: space, End: 1<<64 - 1, Exited: true})
		k.charge(60, at(here, "session"))
		s.Report(1, newProfile(), []event.Victim{{Process: event.Process{PID: 900}}})
		synctest.Wait()
		if e := s.Finished(); !slices.Equal(summary(e), []string{"60 [session main] false"}) || e.Profile.Samples != 60 {
			t.Errorf("got %q from %d samples", summary(e), e.Profile.Samples)
		}
	})
}

func TestARequestCountsTheLastRelease(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		go func() {
			k.charge(4, at(here, "cache"))
			k.release(bpf.Release{Space: space, Start: here, End: there})
		}()
		e := newProfile()
		must(t, s.Take(t.Context(), 1, 5*time.Second, e, unknownSplit))
		if !strings.HasSuffix(e.Profile.Message, "in 5 s, and gave it back.") || len(e.Profile.Stacks) > 0 {
			t.Errorf("got %+v", e.Profile)
		}
	})
}

func TestCodeThatMostlyGivesBackIsInDoubt(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		s.Arm([]uint64{1})
		k.charge(90, at(here, "cache"))
		k.release(bpf.Release{Space: space, Start: here, End: there})
		k.charge(60, at(here, "cache"))
		if e := profileOfKill(s); e.Profile.Doubt != borrowedDoubt || e.Profile.TotalBytes != 60*batch {
			t.Errorf("got %+v", e.Profile)
		}
	})
}

func TestUnknownIsNotKept(t *testing.T) {
	for name, spoil := range map[string]func(*kernel){
		"a release was lost":          func(k *kernel) { k.locked(func() { k.missed = true }) },
		"faults have no address":      func(k *kernel) { k.charge(20, at(0, "session")) },
		"what sockets hold is unread": func(k *kernel) { k.charge(20, bpf.Charge{Purpose: bpf.ForSocket, Frames: []uint64{in("main")}}) },
	} {
		t.Run(name, func(t *testing.T) {
			withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
				s.Arm([]uint64{1})
				k.charge(90, at(here, "cache"))
				k.release(bpf.Release{Space: space, Start: here, End: there})
				spoil(k)
				k.charge(60, at(here, "session"))
				if e := profileOfKill(s); e.Profile.Measure != event.MeasureTouched || summary(e)[0] != "90 [cache main] false" || e.Profile.GivenBackBytes > 0 {
					t.Errorf("got %+v", e.Profile)
				}
			})
		})
	}
}

func TestSocketsCountForNoMoreThanTheyGrew(t *testing.T) {
	for grown, want := range map[uint64][]string{
		0:           {"60 [cache main] false"},
		2 * batch:   {"60 [cache main] false", "2 [[kernel memory] main] false"},
		999 * batch: {"256 [[kernel memory] main] false", "60 [cache main] false"},
	} {
		withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
			s.Arm([]uint64{1})
			holds := func(bytes uint64) { s.Holds(1, mem.Split{SocketBytes: &bytes, KernelBytes: new(9 * bytes)}) }
			synctest.Wait()
			holds(500 * batch)
			k.charge(256, bpf.Charge{Purpose: bpf.ForSocket, Frames: []uint64{in("main")}})
			holds(500*batch + grown)
			k.charge(60, at(here, "cache"))
			// The victim's sockets are closed before its kill is reported.
			holds(0)
			if got := summary(profileOfKill(s)); !slices.Equal(got, want) {
				t.Errorf("with a growth of %d bytes, got %q", grown, got)
			}
		})
	}
}

func TestTheWindowGoesByWhatIsKept(t *testing.T) {
	for name, test := range map[string]struct {
		scratch, leak int
		seconds       float64
	}{"a fast leak, all released by its death": {0, 40, 15}, "a slow leak beside scratch": {24, 16, 30}} {
		withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
			s.Arm([]uint64{1})
			for range 50 {
				k.charge(test.scratch, at(there, "cache"))
				k.release(bpf.Release{Space: space, Start: there, End: there + 4096})
				k.charge(test.leak, at(here, "session"))
			}
			k.release(bpf.Release{Space: space, End: 1<<64 - 1, Exited: true})
			if e := profileOfKill(s); e.Profile.Seconds != test.seconds {
				t.Errorf("%s: got %g s, want %g", name, e.Profile.Seconds, test.seconds)
			}
		})
	}
}
