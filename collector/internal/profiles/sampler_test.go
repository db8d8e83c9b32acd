package profiles

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/symbols"
)

// kernel is a made-up bpf.Charges.
type kernel struct {
	sync.Mutex
	refusal  error
	attached bool
	armed    [bpf.ChargeSlots]uint64
	// ring holds charges and releases.
	ring               []any
	faults             uint64
	missed, handedOver bool
}

func (k *kernel) locked(do func()) {
	k.Lock()
	defer k.Unlock()
	do()
}

func (k *kernel) Attach() (err error) {
	k.locked(func() { k.attached, err = k.refusal == nil, k.refusal })
	return err
}

func (k *kernel) Detach() { k.locked(func() { k.attached = false }) }

func (k *kernel) Arm(slot int, id uint64) error {
	k.locked(func() { k.armed[slot] = id })
	return nil
}

func (k *kernel) Drain(yield func(*bpf.Charge), released func(bpf.Release)) {
	k.locked(func() {
		for _, record := range k.ring {
			if charge, ok := record.(*bpf.Charge); ok {
				yield(charge)
			} else {
				released(record.(bpf.Release))
			}
		}
		k.ring = nil
	})
}

func (k *kernel) MissedReleases() (missed bool) {
	k.locked(func() { missed, k.missed = k.missed, false })
	return missed
}

func (*kernel) Maps() []int { return nil }

func (k *kernel) HandOver(handed bool) { k.locked(func() { k.handedOver = handed }) }

func (*kernel) CacheBytes(int) uint64 { return 0 }

func (k *kernel) isAttached() (attached bool) {
	synctest.Wait()
	k.locked(func() { attached = k.attached })
	return attached
}

// charge has the made-up process take batches in cgroup 1, and lets a second pass. It returns the samples' ids.
func (k *kernel) charge(batches int, charge bpf.Charge) (ids []uint64) {
	synctest.Wait()
	k.locked(func() {
		charge.PIDs, charge.Started, charge.StackStart, charge.Bytes = madeUp.pids, madeUp.started, madeUp.stackStart, batch
		for slot, id := range k.armed {
			if id == 1 {
				charge.Slots |= 1 << slot
			}
		}
		for range batches {
			k.faults += 64
			charge.Faults, charge.ID = k.faults, k.faults
			k.ring, ids = append(k.ring, new(charge)), append(ids, charge.ID)
		}
	})
	time.Sleep(time.Second)
	return ids
}

// The made-up program has a function in each 64 KiB.
var functions = []string{"main", "handle", "cache", "session", "memset", "runtime.goexit"}

func in(function string) uint64 {
	return programAt + uint64(slices.Index(functions, function))<<16 + 0x100
}

func through(names ...string) (charge bpf.Charge) {
	for _, name := range names {
		charge.Frames = append(charge.Frames, in(name))
	}
	return charge
}

func resolveMadeUp(_ context.Context, files []symbols.File) ([]symbols.Result, error) {
	results := make([]symbols.Result, len(files))
	for i, f := range files {
		for _, address := range f.Addresses {
			frame := symbols.Frame{Name: fmt.Sprintf("%#x", address)}
			if _, err := f.File.ReadAt(make([]byte, 1), 0); err == nil {
				frame = symbols.Frame{Name: functions[address>>16], Resolved: true}
			}
			results[i].Frames = append(results[i].Frames, frame)
		}
	}
	return results, nil
}

func withSampler(t *testing.T, test func(*testing.T, *Sampler, *kernel)) {
	procfs, _ := madeUpProc(t)
	synctest.Test(t, func(t *testing.T) {
		k := &kernel{}
		s := NewSampler(k, procfs, UnwinderOptions{Socket: procfs + "/unwinder", Absent: errors.New("install it")}, func() {})
		s.resolve = resolveMadeUp
		go s.Run(t.Context())
		test(t, s, k)
	})
}

func newProfile() *event.Event {
	return &event.Event{Time: time.Now(), Workload: &event.Workload{Cgroup: "/app"}, Profile: &event.Profile{}}
}

func unknownSplit() mem.Split { return mem.Split{} }

func profileOfKill(s *Sampler) *event.Event {
	s.Report(1, newProfile(), []event.Victim{{Process: event.Process{PID: 812}}})
	synctest.Wait()
	return s.Finished()
}

func summary(e *event.Event) (stacks []string) {
	for _, s := range e.Profile.Stacks {
		stacks = append(stacks, fmt.Sprint(s.Bytes/batch, s.Frames, s.CutShort))
	}
	return stacks
}

func TestAKillsProfileHasNamesAfterDeath(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		if k.isAttached() {
			t.Error("attached with nothing armed")
		}
		s.Arm([]uint64{1})
		k.charge(500, through("main"))
		time.Sleep(20 * time.Second)
		k.charge(30, through("cache", "handle", "main"))
		k.charge(20, through("session", "handle", "main"))
		time.Sleep(time.Second)
		must(t, os.RemoveAll(s.procfs+"/812"))
		k.charge(30, through("cache", "handle", "main"))
		for _, purpose := range []bpf.Purpose{bpf.ForCache, bpf.ForSwapIn} {
			k.charge(100, bpf.Charge{Purpose: purpose, Frames: []uint64{in("main")}})
		}
		e := profileOfKill(s)
		if want := []string{"60 [cache handle main] false", "20 [session handle main] false"}; !slices.Equal(summary(e), want) || e.Profile.Notes != nil {
			t.Errorf("got %q with the notes %q, want %q", summary(e), e.Profile.Notes, want)
		}
		if want := "/app first touched about 20 MiB of new memory in 15 s."; e.Profile.Message != want {
			t.Errorf("the message is %q, want %q", e.Profile.Message, want)
		}
		if again := profileOfKill(s); again != nil {
			t.Errorf("the next kill was given the last victim's stacks: %q", summary(again))
		}
		if s.Arm(nil); k.isAttached() {
			t.Error("still attached with nothing armed")
		}
	})
}

func TestStacks(t *testing.T) {
	linked := func(charge bpf.Charge, link bpf.Link) bpf.Charge { charge.Link = link; return charge }
	const garbage = 0x7000_0000
	for name, test := range map[string]struct {
		charge     bpf.Charge
		want, note string
	}{
		"no frame pointers":      {bpf.Charge{Frames: []uint64{in("cache"), garbage, in("handle")}}, "[cache] true", "without the unwinder: install it."},
		"a leak in main":         {bpf.Charge{Frames: []uint64{in("main"), garbage}}, "[main] false", ""},
		"garbage far down":       {bpf.Charge{Frames: append(through("cache", "handle", "cache", "handle").Frames, garbage)}, "[cache handle cache handle] false", ""},
		"a leaf in a library":    {linked(through("memset", "handle"), bpf.Link{Address: in("cache"), AtEntry: true}), "[memset cache handle] false", ""},
		"a leaf called directly": {linked(through("memset", "runtime.goexit"), bpf.Link{Address: in("cache"), Callee: in("memset") - 8}), "[memset cache runtime.goexit] false", ""},
		"a stale word in Go":     {linked(through("cache", "runtime.goexit"), bpf.Link{Address: in("session"), AtEntry: true}), "[cache runtime.goexit] false", ""},
		"a stale word in C":      {linked(through("cache", "main"), bpf.Link{Address: in("session")}), "[cache main] false", ""},
		"a stale link register":  {linked(through("cache", "main"), bpf.Link{Address: in("cache") + 8, InRegister: true}), "[cache main] false", ""},
		"compiled code":          {bpf.Charge{Frames: []uint64{compiledAt, in("main")}}, "[0x10000000 main] false", "without the unwinder"},
		"shared memory":          {bpf.Charge{Purpose: bpf.ForShared, Frames: []uint64{in("main")}}, "[[shared memory] main] false", ""},
	} {
		t.Run(name, func(t *testing.T) {
			withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
				s.Arm([]uint64{1})
				k.charge(100, test.charge)
				e := profileOfKill(s)
				notes := strings.Join(e.Profile.Notes, " ")
				if !slices.Equal(summary(e), []string{"100 " + test.want}) || !strings.Contains(notes, test.note) || test.note == "" && notes != "" {
					t.Errorf("got %q with the notes %q, want %s with %q", summary(e), notes, test.want, test.note)
				}
			})
		})
	}
}

func TestRequestsAreBoundedAndLeaveKillsTheirSlots(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		s.Arm([]uint64{1, 2, 3, 4, 5, 6})
		answered := newProfile()
		cancelled, cancel := context.WithCancel(t.Context())
		var requests sync.WaitGroup
		var errs [2]error
		requests.Go(func() { errs[0] = s.Take(t.Context(), 1, time.Minute, answered, unknownSplit) })
		requests.Go(func() { errs[1] = s.Take(cancelled, 9, time.Minute, newProfile(), unknownSplit) })
		k.charge(60, through("cache", "main"))
		if err := s.Take(t.Context(), 1, time.Second, newProfile(), unknownSplit); !errors.Is(err, event.ErrProfilerBusy) {
			t.Errorf("a third request got %v", err)
		}
		ofKill := profileOfKill(s)
		s.Arm(nil)
		cancel()
		requests.Wait()
		if errs[0] != nil || !errors.Is(errs[1], context.Canceled) || answered.Profile.Seconds != 60 || k.isAttached() {
			t.Errorf("errors %v, %g s, attached %t", errs, answered.Profile.Seconds, k.isAttached())
		}
		for _, e := range []*event.Event{ofKill, answered} {
			if !slices.Equal(summary(e), []string{"60 [cache main] false"}) {
				t.Errorf("got %q", summary(e))
			}
		}
	})
}

func TestAHookThatFailsIsNamedAndTriedAgain(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		refusal := errors.New("no memory")
		k.locked(func() { k.refusal = refusal })
		s.Arm([]uint64{1})
		if err := s.Take(t.Context(), 1, time.Second, newProfile(), unknownSplit); !errors.Is(err, event.ErrNoProfiles) {
			t.Errorf("a request got %v", err)
		}
		if on, cause := s.Cause(); on || !errors.Is(cause, refusal) {
			t.Errorf("Cause() = %t, %v", on, cause)
		}
		k.locked(func() { k.refusal = nil })
		time.Sleep(attachPause + time.Second)
		if on, cause := s.Cause(); !on || cause != nil || !k.isAttached() {
			t.Errorf("a minute later, Cause() = %t, %v", on, cause)
		}
	})
}

func TestARequestIsDrainedAfterAFailedAttach(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		k.locked(func() { k.refusal = errors.New("no memory") })
		s.Arm([]uint64{2})
		synctest.Wait()
		k.locked(func() { k.refusal = nil })
		go func() { _ = s.Take(t.Context(), 1, 10*time.Second, newProfile(), unknownSplit) }()
		k.charge(60, through("main"))
		k.locked(func() {
			if len(k.ring) > 0 {
				t.Errorf("%d samples are still in the ring after a second", len(k.ring))
			}
		})
	})
}

func TestAStormOfKillsDropsProfilesAndCountsThem(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		s.Arm([]uint64{1})
		for range maxFinished + 6 {
			k.charge(60, through("main"))
			s.Report(1, newProfile(), nil)
		}
		if synctest.Wait(); s.Drops() != 6 || s.Finished() == nil {
			t.Errorf("%d drops", s.Drops())
		}
	})
}

func TestCodeThatIsMappedLateGetsItsNames(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		const lateAt = 0x20000000
		s.Arm([]uint64{1})
		for range 40 {
			k.charge(20, bpf.Charge{Frames: []uint64{in("main"), 0x7000_0000}})
		}
		maps, err := os.ReadFile(s.procfs + "/812/maps")
		program, _, _ := strings.Cut(string(maps), "\n")
		must(t, err, os.WriteFile(s.procfs+"/812/maps", append(maps, strings.Replace(program, "00400000-00500000", "20000000-20100000", 1)...), 0o644))
		k.charge(1000, bpf.Charge{Frames: []uint64{in("cache") - programAt + lateAt, in("main")}})
		if got := summary(profileOfKill(s)); got[0] != "1000 [cache main] false" {
			t.Errorf("got %q", got)
		}
	})
}
