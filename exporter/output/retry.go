package output

import (
	"context"
	"time"

	"github.com/oomwhy/oomwhy/collector/kube"
)

// deliveryBackoff is for stdout and the receivers. With the jitter, a pause is at most 0.1 s at first and 30 s in the end.
var deliveryBackoff = kube.Backoff{First: 50 * time.Millisecond, Longest: 15 * time.Second, Jitter: 1}

// Retry calls try until it succeeds, and fails only when ctx ends.
func Retry(ctx context.Context, backoff kube.Backoff, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		if err == nil {
			return nil
		}
		if err := Sleep(ctx, backoff.Pause(failures, err)); err != nil {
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
