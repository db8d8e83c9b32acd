package output

import (
	"errors"
	"testing"
	"time"
)

func (r *run) expectBacklog(want uint64) {
	r.t.Helper()
	if got := r.Backlog(r.last); got != want {
		r.t.Errorf("the backlog is %d, want %d", got, want)
	}
}

func TestTheBacklogOutlastsARestartAndThenClears(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		down := func(r *run) { r.refusal = errors.New("down") }
		r := begin(t, dir, 40, down)
		r.expectBacklog(0)
		r.add(3)
		r.expectBacklog(3)
		r.cancel()
		<-r.ended

		r = begin(t, dir, 45, down)
		r.expectBacklog(5)
		r.change(func() { r.refusal = nil })
		time.Sleep(longestPause)
		r.expect(41, 42, 43, 44, 45)
		r.expectBacklog(0)
		r.stop(0)
	})
}

// gatherer holds back every event from the first, of which one is overdue.
type gatherer struct{ Output }

func (gatherer) Waiting() uint64           { return 1 }
func (gatherer) Progress() <-chan struct{} { return nil }
func (gatherer) Overdue() uint64           { return 1 }

func TestEventsThatAreGatheredOnPurposeAreNoBacklog(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		r := begin(t, dir, 0, func(r *run) { r.options.Output = gatherer{r} })
		r.add(9)
		r.expectBacklog(1)
		r.stop(0)
	})
}
