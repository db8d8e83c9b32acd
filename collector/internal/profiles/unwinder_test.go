package profiles

import (
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/unwind"
)

// madeUpUnwinder is one connection. A nil stack says that it is ready.
type madeUpUnwinder struct {
	says           chan *unwind.Stack
	killed, closed chan struct{}
}

func (u *madeUpUnwinder) Receive() (*unwind.Stack, error) {
	select {
	case stack := <-u.says:
		return stack, nil
	case <-u.killed:
		return nil, unwind.ErrEnded
	case <-u.closed:
		return nil, net.ErrClosed
	}
}

func (u *madeUpUnwinder) Close() error { close(u.closed); return nil }

func (u *madeUpUnwinder) answer(ids []uint64, stack unwind.Stack) {
	for _, stack.Sample = range ids {
		u.says <- new(stack)
	}
	time.Sleep(time.Second)
}

// withUnwinder passes each connection that the sampler makes to started.
func withUnwinder(t *testing.T, test func(t *testing.T, s *Sampler, k *kernel, started chan *madeUpUnwinder)) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		must(t, syscall.Mknod(s.unwinder.Socket, syscall.S_IFSOCK|0o600, 0))
		started := make(chan *madeUpUnwinder, 16)
		s.do(func() {
			s.unwinder.dial = func(string, []int) (unwinderConn, error) {
				u := &madeUpUnwinder{make(chan *unwind.Stack), make(chan struct{}), make(chan struct{})}
				started <- u
				return u, nil
			}
		})
		test(t, s, k, started)
	})
}

func expectUnwinder(t *testing.T, s *Sampler, k *kernel, state event.UnwinderState, cause string) {
	t.Helper()
	synctest.Wait()
	got := s.Unwinder()
	k.locked(func() {
		if got.State != state || !strings.Contains(got.Cause, cause) || cause == "" && got.Cause != "" || k.handedOver != (state == event.UnwinderRunning) {
			t.Errorf("got %+v, handed over %t; want %s with %q", got, k.handedOver, state, cause)
		}
	})
}

func TestTheUnwinderRunsOnlyWhileItIsNeeded(t *testing.T) {
	withUnwinder(t, func(t *testing.T, s *Sampler, k *kernel, started chan *madeUpUnwinder) {
		expectUnwinder(t, s, k, event.UnwinderIdle, "")
		s.Prepare()
		expectUnwinder(t, s, k, event.UnwinderStarting, "")
		(<-started).says <- nil
		s.Arm([]uint64{1})
		time.Sleep(time.Hour)
		s.Arm(nil)
		time.Sleep(unwinderHold - time.Second)
		expectUnwinder(t, s, k, event.UnwinderRunning, "")
		time.Sleep(idlePause + time.Second)
		expectUnwinder(t, s, k, event.UnwinderIdle, "")
		must(t, os.Remove(s.unwinder.Socket))
		s.Prepare()
		expectUnwinder(t, s, k, event.UnwinderAbsent, "install it")
		if len(started) > 0 {
			t.Error("it was started again")
		}
	})
}

func TestTheUnwinderStaysOutOfAFullNode(t *testing.T) {
	withUnwinder(t, func(t *testing.T, s *Sampler, k *kernel, started chan *madeUpUnwinder) {
		available := func(kibibytes string) {
			must(t, os.WriteFile(s.procfs+"/meminfo", []byte("MemTotal: 4000000 kB\nMemAvailable: "+kibibytes+" kB\n"), 0o644))
		}
		available("262000")
		s.Arm([]uint64{1})
		expectUnwinder(t, s, k, event.UnwinderIdle, "less than 256 MiB available")
		available("263000")
		(<-started).says <- nil
		time.Sleep(time.Minute)
		expectUnwinder(t, s, k, event.UnwinderRunning, "")
		s.Arm(nil)
		time.Sleep(2 * idlePause)
		expectUnwinder(t, s, k, event.UnwinderIdle, "")
	})
}

func TestAnUnwinderThatFailsIsNamedAndTriedEverMoreRarely(t *testing.T) {
	withUnwinder(t, func(t *testing.T, s *Sampler, k *kernel, started chan *madeUpUnwinder) {
		s.Arm([]uint64{1})
		u := <-started
		for _, pause := range []time.Duration{time.Minute, 2 * time.Minute} {
			u.says <- nil
			expectUnwinder(t, s, k, event.UnwinderRunning, "")
			close(u.killed)
			expectUnwinder(t, s, k, event.UnwinderIdle, "memory cap")
			failed := time.Now()
			k.charge(60, through("cache"))
			if e := profileOfKill(s); !strings.Contains(e.Profile.Notes[0], "memory cap") || summary(e)[0] != "60 [cache] true" {
				t.Errorf("got %+v", e.Profile)
			}
			if u = <-started; time.Since(failed).Round(time.Second) != pause {
				t.Errorf("it was started after %s, want %s", time.Since(failed), pause)
			}
		}
		time.Sleep(startTime + time.Second)
		expectUnwinder(t, s, k, event.UnwinderIdle, "did not answer")
	})
}

func TestUnwoundStacks(t *testing.T) {
	native := func(function string) unwind.Frame {
		return unwind.Frame{File: "app", Place: in(function) - programAt + 0x1000}
	}
	whole := unwind.Stack{Whole: true, Frames: []unwind.Frame{native("memset"), native("cache"), native("main")}}
	script := unwind.Stack{Frames: []unwind.Frame{
		{File: "libc.so.6", Place: 16}, {Function: "loads", File: "json.py", Standard: true}, {Function: "remember_order", File: "orders.py", Place: 8},
	}}
	for name, test := range map[string]struct {
		// It is ready after 100 samples, answers for so many more, and has not yet answered for the last 5.
		charge   bpf.Charge
		answered int
		stack    unwind.Stack
		want     []string
		note     string
	}{
		"compiled code": {through("memset"), 60, whole, []string{"60 [memset cache main] false"}, ""},
		"a script":      {through("memset"), 60, script, []string{"60 [loads (json.py:?) remember_order (orders.py:8)] false"}, ""},
		"too late":      {through("memset"), 3, whole, []string{"100 [memset] true", "3 [memset cache main] false"}, "still starting"},
		"a broken walk": {through("cache", "main"), 60, unwind.Stack{Frames: whole.Frames[:1]}, []string{"165 [cache main] false"}, ""},
		"frame pointers were enough": {
			through("memset", "cache", "main"), 60, whole, []string{"160 [memset cache main] false"}, "",
		},
		"Go": {through("cache", "runtime.goexit"), 60, whole, []string{"165 [cache runtime.goexit] false"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			withUnwinder(t, func(t *testing.T, s *Sampler, k *kernel, started chan *madeUpUnwinder) {
				s.Arm([]uint64{1})
				test.charge.Space, test.charge.Address = space, here
				k.charge(100, test.charge)
				time.Sleep(time.Second)
				u := <-started
				u.says <- nil
				u.answer(k.charge(test.answered, test.charge), test.stack)
				time.Sleep(time.Second)
				k.charge(5, test.charge)
				k.release(bpf.Release{Space: space, End: 1<<64 - 1, Exited: true})
				e := profileOfKill(s)
				if notes := strings.Join(e.Profile.Notes, " "); !slices.Equal(summary(e), test.want) || !strings.Contains(notes, test.note) || test.note == "" && notes != "" {
					t.Errorf("got %q with the notes %q", summary(e), notes)
				}
				if own := e.Profile.Stacks[0].OwnFrame; (own == 1) != (name == "a script") {
					t.Errorf("the script's own frame is %d", own)
				}
			})
		})
	}
}

func TestAFileIsFoundOnlyIfItsNameIsItsOwn(t *testing.T) {
	all := mappings{
		{start: 0x1000, end: 0x2000, offset: 0x5000, path: "/a/fast.so"}, {start: 0x3000, end: 0x5000, offset: 0x5000, path: "/b/fast.so (deleted)"},
	}
	for offset, want := range map[uint64]uint64{0x4fff: 0, 0x5010: 0, 0x6010: 0x4010, 0x7000: 0} {
		if got, known := all.addressOf("copy.so/fast.so", offset); got != want || known != (want != 0) {
			t.Errorf("%#x is at %#x, %t", offset, got, known)
		}
	}
}
