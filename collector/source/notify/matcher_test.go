package notify

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/source"
)

const moment = 500 * time.Millisecond

func TestWhoseMemoryRanOut(t *testing.T) {
	for logging, pid := range map[logging]string{fullReport: "5", rateLimited: "5", noLog: "?"} {
		for _, v1 := range []bool{false, true} {
			t.Run(fmt.Sprintf("logging %d v1 %t", logging, v1), func(t *testing.T) {
				k := newKernel(t, logging)
				k.v1 = v1
				// These follow closely, so an OOM that outlived its kill would explain the next.
				for _, domain := range []string{"/pod/a", "", "/pod", "", "/pod/a"} {
					k.oom(domain, "/pod/a", 5)
					k.expect(moment, pid+" in /pod/a for "+cmp.Or(domain, "the host"))
				}
				k.expectLast()
			})
		}
	}
}

func TestAKillWaitsForQuiet(t *testing.T) {
	k := newKernel(t, fullReport)
	k.oom("/other", "/other", 5)
	k.expect(quietTime)
	if _, again := k.Poll(k.now.Add(-time.Millisecond), false); again.IsZero() || !k.Holding() {
		t.Errorf("with a kill held, the next poll is at %v and Holding is %t", again, k.Holding())
	}
	k.expect(10*time.Millisecond, "5 in /other for /other")
}

func TestAnOOMWithoutAKillExplainsNothingLater(t *testing.T) {
	k := newKernel(t, noLog)
	k.tree["/pod"].unread.OOM = true
	k.expect(evidenceLifetime + moment)
	k.oom("", "/pod/a", 5)
	k.expectLast("? in /pod/a for the host")
}

func TestAnOOMWhoseKillIsStillToComeIsNotUsedUpByTheKillBefore(t *testing.T) {
	k := newKernel(t, rateLimited)
	k.v1 = true
	k.oom("/other", "/other", 5)
	k.expect(quietTime - 10*time.Millisecond)
	k.tree["/other"].unread = Reading{OOM: true, Signalled: true}
	k.expect(30*time.Millisecond, "5 in /other for /other")
	k.kill("/other", "/other", 6)
	k.expectLast("6 in /other for /other")
}

func TestAnOOMThatIsReadLateIsUsedUpByItsKill(t *testing.T) {
	for name, c := range map[string]struct {
		first bool
		delay time.Duration
	}{
		"the only one, read at the last moment":   {false, quietTime - 10*time.Millisecond},
		"a second one, while the victim is dying": {true, 20 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			k := newKernel(t, noLog)
			k.tree["/pod"].unread.OOM = c.first
			k.kill("/pod", "/pod/a", 5)
			k.expect(c.delay)
			k.tree["/pod"].unread.OOM = true
			k.expect(moment, "? in /pod/a for /pod")
			k.oom("", "/pod/a", 6)
			k.expectLast("? in /pod/a for the host")
		})
	}
}

func TestRateLimitedLinesNameNobodyInTwoCgroups(t *testing.T) {
	k := newKernel(t, rateLimited)
	k.oom("/pod/a", "/pod/a", 5)
	k.oom("/other", "/other", 6)
	k.expectLast("? in /pod/a for /pod/a", "? in /other for /other")
}

func TestLimitHitsStandInForAMissingEventfd(t *testing.T) {
	for name, c := range map[string]struct {
		uncounted    bool
		hits         []string
		domain, want string
	}{
		"one limit":                   {true, nil, "/pod", "/pod"},
		"two limits":                  {true, []string{"/pod/a"}, "/pod", "unknown"},
		"a limit and the host":        {true, []string{"/pod/a"}, "", "unknown"},
		"an eventfd that kept silent": {false, []string{"/pod/a"}, "", "the host"},
	} {
		t.Run(name, func(t *testing.T) {
			k := newKernel(t, noLog)
			k.v1, k.tree["/pod"].uncounted, k.tree["/pod/a"].uncounted = true, c.uncounted, c.uncounted
			for _, hit := range c.hits {
				k.tree[hit].unread.LimitHit = true
			}
			k.oom(c.domain, "/pod/a", 5)
			k.expectLast("? in /pod/a for " + c.want)
		})
	}
}

func TestAGroupKillIsOneKill(t *testing.T) {
	for logging, pids := range map[logging]string{fullReport: "5,6,7", rateLimited: "5,6,7", noLog: "?,?,?"} {
		k := newKernel(t, logging)
		k.groupOOM("/pod", "/pod/a", "/pod/a", 5, 6, 7)
		k.expectLast(pids + " in /pod/a for /pod x4")
	}
}

func TestAKillJustAfterAGroupKillIsItsOwn(t *testing.T) {
	k := newKernel(t, rateLimited)
	k.groupOOM("/pod/a", "/pod/a", "/pod/a", 5, 6)
	k.oom("/other", "/other", 7)
	k.expectLast("5,6 in /pod/a for /pod/a x3", "7 in /other for /other")
}

// The log is read at once, and a counter only when its listener has fired.
func TestAKillWhoseCounterIsLateIsNoPartOfAGroupKill(t *testing.T) {
	k := newKernel(t, rateLimited)
	k.tree["/other"].unannounced = true
	k.groupOOM("/pod/a", "/pod/a", "/pod/a", 5, 6)
	k.oom("/other", "/other", 7)
	k.expect(400*time.Millisecond, "5,6 in /pod/a for /pod/a x3")
	k.tree["/other"].unannounced = false
	k.expectLast("? in /other for /other")
}

func TestAGroupThatWentBeforeItsCounterWasReadKeepsItsVictims(t *testing.T) {
	k := newKernel(t, rateLimited)
	k.groupOOM("/pod/a", "/pod/a", "/pod/a", 5)
	k.run(10 * time.Millisecond)
	k.kill("/pod/a", "/pod/a", 6)
	k.tree["/pod/a"].gone = true
	k.expectLast("5,6 in /pod/a for /pod/a x3")
}

func TestTheLateRestOfAGroupKillIsNoNewKill(t *testing.T) {
	k := newKernel(t, fullReport)
	k.groupOOM("/pod", "/pod", "/pod/a", 5)
	k.expect(400*time.Millisecond, "5 in /pod/a for /pod x2")
	k.kill("/pod", "/pod/b", 6)
	k.expectLast("rest x1")
}

func TestOOMGroupAppliesOnlyWithinTheDomain(t *testing.T) {
	newPod := func() *kernel {
		k := newKernel(t, noLog)
		k.tree["/pod"].killsGroup = true
		return k
	}
	k := newPod()
	k.oom("/pod/a", "/pod/a", 5)
	k.oom("/pod/a", "/pod/a", 6)
	k.oom("/pod/b", "/pod/b", 7)
	k.expectLast("? in /pod/a for /pod/a", "? in /pod/a for /pod/a", "? in /pod/b for /pod/b")

	k = newPod()
	k.groupOOM("/pod/a", "/pod/a", "/pod/a", 5)
	k.groupOOM("/pod/b", "/pod/b", "/pod/b", 6)
	k.expectLast("? in /pod/a for /pod/a x2", "? in /pod/b for /pod/b x2")

	for _, domain := range []string{"/pod", ""} {
		k = newPod()
		k.tree["/pod/a"].killsGroup = true
		k.groupOOM(domain, "/pod", "/pod/a", 5)
		k.kill(domain, "/pod/b", 6)
		k.run(time.Second)
		if len(k.seen) != 1 || k.seen[0].(*source.Kill).Visits != 3 || k.seen[0].(*source.Kill).Domain != domain {
			t.Errorf("an OOM of %q gave %d kills, want one of the whole pod", domain, len(k.seen))
		}
	}
}

func TestARemovedCgroup(t *testing.T) {
	for name, c := range map[string]struct {
		logging        logging
		counted, marks bool
		want           []string
	}{
		"the report places it":               {fullReport, false, false, []string{"5 in /pod/a for /pod/a"}},
		"its counter was read in time":       {rateLimited, true, false, []string{"5 in /pod/a for /pod/a"}},
		"the tracepoint places it":           {rateLimited, false, true, []string{"5 in /pod/a for /pod/a"}},
		"nothing places it, so it is a gap":  {rateLimited, false, false, nil},
		"the tracepoint alone does not tell": {noLog, false, true, nil},
	} {
		t.Run(name, func(t *testing.T) {
			k := newKernel(t, c.logging)
			k.oom("/pod/a", "/pod/a", 5)
			if c.counted {
				k.run(10 * time.Millisecond)
			}
			k.remove("/pod/a")
			if c.marks {
				k.markVictim("/pod/a", 5, 5)
			}
			k.expectLast(c.want...)
		})
	}
}

func TestAnIDThatIsTrackedAgainStartsAfresh(t *testing.T) {
	k := newKernel(t, noLog)
	id := k.tree["/other"].ID
	k.oom("/other", "/other", 5)
	k.run(10 * time.Millisecond)
	k.remove("/other")
	k.track("/renamed", id)
	k.oom("", "/renamed", 6)
	k.expectLast("? in /other for /other", "? in /renamed for the host")
}

func TestAStormIsReportedWhileItLasts(t *testing.T) {
	for _, logging := range []logging{fullReport, rateLimited, noLog} {
		k := newKernel(t, logging)
		const kills, pause = 500, 20 * time.Millisecond
		for i := range kills {
			name := []string{"/pod/a", "/other"}[i%2]
			k.oom(name, name, i+1)
			k.run(pause)
			if behind := time.Duration(i-len(k.seen)) * pause; behind > evidenceLifetime+longestHold {
				t.Fatalf("logging %d: %v behind at kill %d", logging, behind, i)
			}
		}
		k.run(10 * time.Second)
		for _, observation := range k.seen {
			if kill := observation.(*source.Kill); kill.Domain != kill.Victims[0].Cgroup {
				t.Fatalf("logging %d: got %s", logging, describe(kill))
			}
		}
		if len(k.seen) != kills {
			t.Errorf("logging %d: got %d kills, want %d", logging, len(k.seen), kills)
		}
	}
}

func TestAStallOfTheDaemonLosesNothing(t *testing.T) {
	k := newKernel(t, fullReport)
	killed := k.now
	k.oom("/other", "/other", 5)
	k.run(10 * time.Millisecond)
	k.now = k.now.Add(3 * time.Second)
	k.oom("/pod", "/pod/a", 6)
	k.now = k.now.Add(4 * time.Second)
	k.run(moment)
	for i, want := range []time.Time{killed, killed.Add(3010 * time.Millisecond)} {
		if i < len(k.seen) && !k.seen[i].(*source.Kill).Time.Equal(want) {
			t.Errorf("kill %d is dated %v, want %v", i, k.seen[i].(*source.Kill).Time, want)
		}
	}
	k.expectLast("5 in /other for /other", "6 in /pod/a for /pod")
}

func TestALateLineIsNoSecondKill(t *testing.T) {
	for _, late := range []time.Duration{moment, 10 * time.Second} {
		k := newKernel(t, fullReport)
		k.withheld = true
		k.oom("/pod/a", "/pod/a", 5)
		k.expect(late, "? in /pod/a for /pod/a")
		// The late line must not use this kill's share of the host's total.
		k.oom("/other", "/other", 6)
		k.withheld = false
		k.expectLast("6 in /other for /other")
	}
}

func TestAKillCountedSinceTheHostWasReadIsReported(t *testing.T) {
	k := newKernel(t, noLog)
	k.oom("/other", "/other", 5)
	k.readHost(k.now)
	k.oom("/other", "/other", 6)
	k.ReadCgroup(k.tree["/other"].ID, k.now)
	k.matchCounted(nil, func(time.Time) bool { return true }, k.now)
	k.expectLast("? in /other for /other", "? in /other for /other")
}

func TestNoKillIsReportedThatTheHostDidNotCount(t *testing.T) {
	k := newKernel(t, fullReport)
	k.oom("/other", "/other", 5)
	k.totals.Kills--
	k.expectLast()
	k.hostErr = errors.New("unreadable")
	k.expectLast()
	if err := k.Status().HostErr; !errors.Is(err, k.hostErr) {
		t.Errorf("the status has %v", err)
	}
}

func TestMarkedVictims(t *testing.T) {
	t.Run("name kills without the log", func(t *testing.T) {
		k := newKernel(t, noLog)
		k.groupOOM("/pod/a", "/pod/a", "/pod/a", 5, 6)
		for _, pid := range []int{5, 5, 6} {
			k.markVictim("/pod/a", pid, pid)
		}
		k.expectLast("5,6 in /pod/a for /pod/a x3")
	})
	t.Run("place rate-limited lines, and turn a thread into its process", func(t *testing.T) {
		k := newKernel(t, rateLimited)
		k.oom("/pod", "/pod/a", 15)
		k.oom("/other", "/other", 6)
		k.markVictim("/pod/a", 15, 5)
		k.markVictim("/other", 6, 6)
		k.expectLast("5 in /pod/a for /pod", "6 in /other for /other")
	})
	t.Run("are no kills, and name no later one", func(t *testing.T) {
		k := newKernel(t, noLog)
		k.markVictim("/other", 5, 5)
		k.expectLast()
		k.oom("/other", "/other", 6)
		k.expectLast("? in /other for /other")
	})
}

func TestWhatIsHeldIsBoundedAndCounted(t *testing.T) {
	k := newKernel(t, rateLimited)
	for pid := range maxDecisions + 5 {
		k.oom("/other", "/other", pid+1)
	}
	for range maxMarked + 3 {
		k.AddMarked(&source.Marked{}, k.now)
	}
	k.run(moment)
	if status := k.Status(); status.DroppedDecisions != 5 || status.DroppedMarked != 3 || len(k.seen) != maxDecisions+5 {
		t.Errorf("got %d kills and %+v", len(k.seen), status)
	}
}

// Whatever the log shows, and however late, each cgroup is reported to have the kills that it had.
func TestEveryKillIsReportedOnce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		k := newKernel(t, fullReport)
		k.v1 = seed%2 == 0
		unreported := map[string]int{}
		for pid := range 30 {
			victim := []string{"/pod/a", "/pod/b", "/other"}[random.IntN(3)]
			k.logging, k.withheld = logging(random.IntN(2)), seed%4 >= 2 && random.IntN(4) == 0
			k.oom([]string{victim, ""}[random.IntN(2)], victim, pid+1)
			unreported[victim]++
			k.run([]time.Duration{0, 10, 50, 200, 1500}[random.IntN(5)] * time.Millisecond)
		}
		k.withheld = false
		k.run(15 * time.Second)
		named := map[int]bool{}
		for _, observation := range k.seen {
			victim := observation.(*source.Kill).Victims[0]
			unreported[victim.Cgroup]--
			if victim.PID != 0 && named[victim.PID] {
				t.Errorf("seed %d: %d was reported twice", seed, victim.PID)
			}
			named[victim.PID] = true
		}
		for name, kills := range unreported {
			if kills != 0 {
				t.Errorf("seed %d: %s has %d kills more than were reported", seed, name, kills)
			}
		}
	}
}

func TestAGroupKillThatTakesLongIsOneKill(t *testing.T) {
	const victims = 300
	k := newKernel(t, fullReport)
	k.groupOOM("/other", "/other", "/other", 1)
	for pid := 2; pid <= victims; pid++ {
		k.run(100 * time.Millisecond)
		k.kill("/other", "/other", pid)
	}
	if k.run(10 * time.Millisecond); k.UnderWay() != victims+1 {
		t.Errorf("%d kills are under way", k.UnderWay())
	}
	k.run(time.Second)
	if len(k.seen) != 1 || !strings.HasSuffix(describe(k.seen[0]), "in /other for /other x301") {
		t.Errorf("%d observations, the first %.200s", len(k.seen), describe(k.seen[0]))
	}
}
