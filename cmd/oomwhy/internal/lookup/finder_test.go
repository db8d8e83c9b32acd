package lookup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/api"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func historyOf(d *screentest.Daemon, notice func(string)) *Finder {
	return &Finder{Client: api.NewClient(d.Socket), StateDir: d.StateDir, Notice: notice}
}

func seqs(t *testing.T, h *Finder, q Query) (got []uint64) {
	t.Helper()
	if err := h.Tail(t.Context(), q, func(e *event.Event) error {
		got = append(got, e.Seq)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return got
}

// many is 600 kills, in which the job "every-N" has each seq that N is the
// largest of 1, 7 and 250 to divide.
func many() (events []*event.Event) {
	for seq := 1; seq <= 600; seq++ {
		e := screentest.Bare()
		for _, n := range []int{1, 7, 250} {
			if seq%n == 0 {
				e.Workload.Job = "every-" + strconv.Itoa(n)
			}
		}
		events = append(events, e)
	}
	return events
}

func TestTheLastFewAreTheEndOfEverything(t *testing.T) {
	for _, maxBytes := range []int64{0, 16 << 10} {
		d := screentest.NewDaemon(t)
		d.MaxBytes = maxBytes
		d.Start(many()...)
		h := historyOf(d, func(string) {})
		checkLastFew(t, h)
		d.Stop()
		checkLastFew(t, h)
		if pruned := seqs(t, h, Query{Last: All})[0] > 1; pruned != (maxBytes != 0) {
			t.Errorf("a journal of %d bytes: pruned is %t", maxBytes, pruned)
		}
	}
}

func checkLastFew(t *testing.T, h *Finder) {
	t.Helper()
	for _, names := range [][]string{nil, {"every-7"}, {"every-250"}} {
		for _, after := range []uint64{0, 590, 700} {
			q := Query{Filter: pick.Filter{Workloads: names}, After: after, Last: All}
			all := seqs(t, h, q)
			for _, q.Last = range []int{0, 1, 10, 41} {
				if got, want := seqs(t, h, q), all[max(len(all)-q.Last, 0):]; !slices.Equal(got, want) {
					t.Errorf("%+v: got %d, want %d", q, got, want)
				}
			}
		}
	}
}

func TestAnExpiredSeqIsNotTakenForItsNeighbour(t *testing.T) {
	d := screentest.NewDaemon(t)
	d.MaxBytes = 16 << 10
	d.Start(many()...).Stop()
	h := historyOf(d, func(string) {})
	oldest := seqs(t, h, Query{Last: All})[0]
	for _, seq := range []uint64{1, 2, oldest - 1} {
		if e, err := h.Find(t.Context(), fmt.Sprint(seq)); err == nil || !strings.Contains(err.Error(), "expired") {
			t.Errorf("seq %d: %+v, %v", seq, e, err)
		}
	}
}

func TestAReadGoesOnAfterTheDaemonCutsItOff(t *testing.T) {
	d, events := screentest.NewDaemon(t), many()
	for _, e := range events {
		e.Workload.Image = strings.Repeat("x", 4096) // More in all than a socket buffers.
	}
	d.Start(events...)
	var count uint64
	err := historyOf(d, func(string) {}).Tail(t.Context(), Query{Last: All}, func(e *event.Event) error {
		if count++; e.Seq != count {
			return fmt.Errorf("event %d came as number %d", e.Seq, count)
		}
		if count == 1 {
			d.Stop()
			d.Start()
		}
		return nil
	})
	if err != nil || count != 600 {
		t.Errorf("%d events, %v", count, err)
	}
}

// follower runs Tail with Follow until the test ends.
type follower struct {
	*testing.T
	seqs    chan uint64
	notices chan string
}

func follow(t *testing.T, d *screentest.Daemon, last int) follower {
	f := follower{t, make(chan uint64, 100), make(chan string, 100)}
	ended := make(chan error)
	go func() {
		ended <- historyOf(d, func(text string) { f.notices <- text }).Tail(t.Context(), Query{Last: last, Follow: true},
			func(e *event.Event) error {
				f.seqs <- e.Seq
				return nil
			})
	}()
	t.Cleanup(func() {
		if err := <-ended; !errors.Is(err, context.Canceled) || len(f.seqs) > 0 {
			t.Errorf("ended with %v and %d events too many", err, len(f.seqs))
		}
	})
	return f
}

func (f follower) expect(want ...uint64) {
	f.Helper()
	for _, seq := range want {
		if got := <-f.seqs; got != seq {
			f.Fatalf("got event %d, want %d", got, seq)
		}
	}
}

func (f follower) await(notice string) {
	for got := range f.notices {
		if strings.Contains(got, notice) {
			return
		}
	}
}

func TestFollowFromTheJournalThroughRestarts(t *testing.T) {
	d := screentest.NewDaemon(t).Start(screentest.Events()...)
	d.Stop()
	f := follow(t, d, 2)
	f.expect(5, 6)
	f.await("waiting for the daemon")
	d.Start(screentest.Leak())
	f.expect(7)
	d.Stop()
	d.Start(screentest.Leak()).Append(screentest.Leak())
	f.expect(8, 9)
}

func TestFollowFromTheJournalIntoANewStream(t *testing.T) {
	d := screentest.NewDaemon(t).Start(screentest.Events()...)
	d.Stop()
	f := follow(t, d, 0)
	f.await("waiting for the daemon")
	if err := os.RemoveAll(d.StateDir); err != nil {
		t.Fatal(err)
	}
	d.Start(screentest.Leak())
	f.expect(1)
	f.await("another stream")
}

func TestFollowBeforeAnyDaemonHasRun(t *testing.T) {
	d := screentest.NewDaemon(t)
	f := follow(t, d, 1)
	f.await("(--socket); waiting for the daemon")
	d.Start(screentest.Leak(), screentest.Leak())
	f.expect(1, 2)
}

func TestLastOf(t *testing.T) {
	h := historyOf(screentest.NewDaemon(t).Start(screentest.Events()...), nil)
	workloads := screentest.Status().Workloads
	workloads[4].LastKillSeq = 1 // Its episode comes first.
	for i, want := range map[int]uint64{0: 3, 1: 2, 3: 1, 4: 4} {
		if e, err := h.LastOf(t.Context(), workloads[i]); err != nil || e.Seq != want {
			t.Errorf("workload %d: %+v, %v; want event %d", i, e, err, want)
		}
	}
	if e, err := h.LastOf(t.Context(), workloads[2]); err == nil {
		t.Errorf("a workload with no event has %+v", e)
	}
}
