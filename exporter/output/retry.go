package output

import (
	"context"
	"time"

	"github.com/oomwhy/oomwhy/collector/kube"
)

// deliveryBackoff is for stdout and the receivers.
var deliveryBackoff = kube.Backoff{First: 100 * time.Millisecond, Longest: 30 * time.Second}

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
