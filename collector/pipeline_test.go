package collector

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const web = "/system.slice/web.service"

// account checks that no kill is in a stream twice, and returns the seq of each pid and the sum of the gaps.
func account(t *testing.T, what string, events []*event.Event) (seqs map[int]uint64, lost int) {
	t.Helper()
	seqs = map[int]uint64{}
	var last uint64
	for _, e := range events {
		if e.Seq <= last {
			t.Fatalf("%s: seq %d follows %d", what, e.Seq, last)
		}
		last = e.Seq
		if e.Gap != nil {
			lost += int(e.Gap.Lost)
			continue
		}
		pid := e.Victims[0].PID
		if seqs[pid] != 0 {
			t.Fatalf("%s: pid %d is both event %d and event %d", what, pid, seqs[pid], e.Seq)
		}
		seqs[pid] = e.Seq
	}
	return seqs, lost
}

// expectEachKillOnce lets a daemon run in peace. Then the journal, a follower and
// the counters must each account for every kill. It returns how many are in gaps.
func (r *rig) expectEachKillOnce(t *testing.T) (lost int) {
	t.Helper()
	if r.daemon == nil {
		r.start()
	}
	r.disk.Mend()
	r.pass(30 * time.Second)
	stored, lost := account(t, "the journal", r.stored())
	printed, unprinted := account(t, "the follower", r.seen())
	if len(stored)+lost != r.lastPID || len(printed)+unprinted != r.lastPID {
		t.Errorf("of %d kills, the journal has %d and gaps of %d, and the follower %d and gaps of %d", r.lastPID, len(stored), lost, len(printed), unprinted)
	}
	for pid, seq := range stored {
		if printed[pid] != seq {
			t.Errorf("pid %d is event %d in the journal, and was printed as %d", pid, seq, printed[pid])
		}
	}
	if counted := r.snapshot().Totals.OOMEvents[event.ReasonLimitExceeded]; counted != uint64(len(stored)) {
		t.Errorf("the counter is %d, and the journal has %d kills", counted, len(stored))
	}
	if r.ring.Start() != r.ring.End() {
		t.Errorf("the ring still keeps records %d to %d", r.ring.Start(), r.ring.End())
	}
	return lost
}

func (r *rig) expectLost(t *testing.T, want int) {
	t.Helper()
	if lost := r.expectEachKillOnce(t); lost != want {
		t.Errorf("%d kills are in gaps, want %d", lost, want)
	}
}

func (r *rig) killMany(kills int) {
	for range kills {
		r.kill(web)
	}
}

func TestEachKillOnce(t *testing.T) {
	onRig(t, "a stop on a full disk", func(t *testing.T, r *rig) {
		r.start()
		r.disk.Fill()
		r.killMany(20)
		if r.ring.Start() != 0 {
			t.Errorf("%d records were freed, and none is stored", r.ring.Start())
		}
		r.stop()
		r.expectLost(t, 0)
	})
	onRig(t, "the same, and the runtime directory is emptied", func(t *testing.T, r *rig) {
		r.start()
		r.disk.Fill()
		r.killMany(20)
		r.stop()
		r.must(os.RemoveAll(r.dir + "/run"))
		r.expectLost(t, 20)
	})
	onRig(t, "a stop at once on a frozen disk", func(t *testing.T, r *rig) {
		r.start()
		r.disk.Freeze()
		r.kill(web)
		r.stop()
		r.expectLost(t, 0)
	})
	onRig(t, "a full disk does not fill the ring", func(t *testing.T, r *rig) {
		r.ring.Room = 8
		r.start()
		r.disk.Fill()
		r.killMany(30)
		r.expectLost(t, 0)
	})
	onRig(t, "a full ring is one gap", func(t *testing.T, r *rig) {
		r.ring.Room = 8
		r.start()
		r.stop()
		r.killMany(11)
		r.expectLost(t, 3)
	})
	onRig(t, "a renamed state directory is made again, with the counters", func(t *testing.T, r *rig) {
		r.start()
		r.kill(web)
		r.must(os.Rename(r.dir+"/state", r.dir+"/old"))
		r.pass(15 * time.Second)
		r.kill(web)
		r.crash()
		r.start()
		stored, counted := r.stored(), r.snapshot().Totals.OOMEvents[event.ReasonLimitExceeded]
		if len(stored) == 0 || stored[len(stored)-1].Seq != 2 || stored[len(stored)-1].Gap != nil || counted != 2 {
			t.Errorf("the new directory has %d events, and the counter is %d", len(stored), counted)
		}
	})
}

func TestEachKillOnceThroughCrashesStallsAndFailedWrites(t *testing.T) {
	for seed := range uint64(60) {
		onRig(t, fmt.Sprint("seed ", seed), func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			// Only a small ring, or a kill that the hook misses, gives cause for a gap.
			lossy := seed%2 == 0
			if lossy {
				r.ring.Room = 6
			}
			r.start()
			for range 60 {
				r.mishap(random, lossy)
			}
			if lost := r.expectEachKillOnce(t); lost > 0 && !lossy {
				t.Errorf("%d kills are in gaps", lost)
			}
		})
	}
}

func (r *rig) mishap(random *rand.Rand, lossy bool) {
	switch choice := random.IntN(20); {
	case choice < 5:
		r.kill(web)
	case choice < 7:
		// The loop is stalled, and does not hear of these.
		for range random.IntN(5) {
			r.record(web)
		}
	case choice < 8 && lossy:
		r.lastPID++
		r.Counts.Kills++
	case choice < 12:
		r.pass(time.Duration(random.Int64N(int64(100*time.Millisecond) << random.IntN(7))))
	case r.daemon == nil:
		r.start()
	case choice < 14:
		r.crash()
	case choice < 15:
		r.stop()
	case choice < 17:
		r.disk.Fill()
	case choice < 19:
		r.disk.Freeze()
	default:
		r.disk.Mend()
		r.pass(0)
	}
}
