package output

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// These are the bounds that the comment on deliveryBackoff gives.
const firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second

type postponed time.Duration

func (postponed) Error() string               { return "later" }
func (p postponed) RetryAfter() time.Duration { return time.Duration(p) }

// pauses returns the time after each of so many failures.
func pauses(t *testing.T, failures int, failure error) (waits []time.Duration) {
	tries, last := 0, time.Now()
	must(t, Retry(t.Context(), deliveryBackoff, func() error {
		if tries > 0 {
			waits = append(waits, time.Since(last))
		}
		tries, last = tries+1, time.Now()
		if tries > failures {
			return nil
		}
		return failure
	}))
	return waits
}

func TestPausesDoubleUpToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		most := firstPause
		for i, wait := range pauses(t, 80, errors.New("down")) {
			if wait < most/2 || wait > most {
				t.Errorf("pause %d is %s, want %s to %s", i, wait, most/2, most)
			}
			most = min(2*most, longestPause)
		}
	})
}

func TestAPostponementIsObeyedBeyondTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, wait := range pauses(t, 2, fmt.Errorf("wrapped: %w", postponed(time.Hour))) {
			if wait < time.Hour || wait > time.Hour+time.Second {
				t.Errorf("waited %s, want an hour", wait)
			}
		}
	})
}

func TestAStopEndsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := Retry(ctx, deliveryBackoff, func() error { return postponed(time.Hour) })
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(epoch) != time.Second {
			t.Errorf("got %v after %s", err, time.Since(epoch))
		}
	})
}
