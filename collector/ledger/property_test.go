package ledger

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

// While nothing expires, no order of holds, kills and restarts loses a count or
// passes a cap.
func TestSumsAndCapsHold(t *testing.T) {
	for seed := range uint64(50) {
		random, l := rand.New(rand.NewPCG(seed, 0)), New(limits)
		holds, kills := map[string]int{}, uint64(0)
		for range 200 {
			switch name := fmt.Sprint(random.IntN(7)); random.IntN(10) {
			case 0, 1, 2:
				fits := holds[name] > 0 || len(holds) < limits.MaxLive
				same(t, "hold", l.Hold(labels(name)), fits)
				if fits {
					holds[name]++
				}
			case 3, 4, 5:
				l.Release(labels(name), start)
				if holds[name]--; holds[name] <= 0 {
					delete(holds, name)
				}
			case 6:
				l = restart(t, l)
				clear(holds)
				l.Expire(start)
			default:
				l.Apply(kill(name, start))
				kills++
			}
			var events, victims uint64
			for _, s := range l.Series() {
				events += s.OOMEvents[event.ReasonLimitExceeded].Count
				victims += s.Victims
			}
			total := l.Totals().OOMEvents[event.ReasonLimitExceeded]
			if events != kills || victims != kills || total != kills {
				t.Fatalf("seed %d: %d events, %d victims and a total of %d from %d kills", seed, events, victims, total, kills)
			}
			if len(deadRecords(l)) > limits.MaxDead || len(l.Series()) > len(holds)+limits.MaxDead+1 {
				t.Fatalf("seed %d: a cap was passed: %s", seed, names(l))
			}
		}
	}
}
