package output

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 30 * time.Second
)

// Postponement is an error with which a receiver asked not to be called for a while.
type Postponement interface {
	error
	RetryAfter() time.Duration
}

// Retry calls try until it succeeds, with pauses that double, and fails only when ctx ends.
func Retry(ctx context.Context, try func() error) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := try()
		if err == nil {
			return nil
		}
		// The random part keeps a fleet from returning to a receiver all at once.
		wait := pause/2 + rand.N(pause/2)
		if postponement, ok := errors.AsType[Postponement](err); ok {
			wait += postponement.RetryAfter()
		}
		if err := Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// Sleep waits for a time, and fails if ctx ends first.
func Sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}
