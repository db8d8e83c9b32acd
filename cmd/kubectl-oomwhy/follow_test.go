package main

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

// following is a `tail -f` that is running.
type following struct {
	t              *testing.T
	stdout, stderr screen
	stop           func() outcome
}

func (c *standIn) follow(t *testing.T, flags string) *following {
	ctx, cancel := context.WithCancel(t.Context())
	f, status := &following{t: t}, make(chan int, 1)
	go func() { status <- c.start(ctx, "tail -f --json "+flags, &f.stdout, &f.stderr) }()
	f.stop = func() outcome {
		cancel()
		ended := <-status
		return outcome{f.stdout.String(), f.stderr.String(), ended}
	}
	return f
}

// await waits for an event, as NODE/SEQ, or for a phrase on stderr.
func (f *following) await(want string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if slices.Contains(strings.Fields(listed(f.t, f.stdout.String())), want) || strings.Contains(f.stderr.String(), want) {
			return
		}
	}
	f.t.Fatalf("no %q in %q and\n%s", want, listed(f.t, f.stdout.String()), &f.stderr)
}

func TestFollowingLosesAndRepeatsNothing(t *testing.T) {
	for _, flags := range []string{"--via exec", "--via logs", "--via exec --concurrency 1", "--via logs --concurrency 1"} {
		t.Run(flags, func(t *testing.T) {
			c := newStandIn(t)
			a := c.add("a", kill("shop", "api-x", 9), kill("shop", "api-x", 8))
			late := c.add("late", kill("shop", "api-y", 7))
			late.reply = unreachable(1)
			f := c.follow(t, "--lines 1 "+flags)
			f.await("1 of 2 nodes did not answer")
			a.record(kill("bank", "pay-x", 0), kill("shop", "api-x", 0))
			f.await("a/4")

			// What happened since the start is shown once the node is back, and what is older is not.
			late.record(kill("shop", "api-y", 0))
			c.change(func() { late.reply = nil })
			f.await("late/2")
			f.await("late answers again")

			c.change(func() { a.pod, a.phase = "oomwhy-a-b", "Pending" })
			f.await("a does not answer, and will be asked again")
			a.record(kill("shop", "api-x", 0))
			c.change(func() { a.phase = "Running" })
			f.await("a/5")

			c.change(func() { c.add("new", kill("shop", "api-z", 0)) })
			f.await("new/1")

			// A node that has lost its state counts from 1 again.
			c.change(func() { c.add("a", kill("shop", "api-x", 0)).pod = "oomwhy-a-c" })
			f.await("a/1")

			got := f.stop().check(t, 0, "a answers again")
			got.lists(t, "a/2 a/4 late/2 a/5 new/1 a/1")
			inTurns := strings.HasSuffix(flags, "1")
			c.change(func() {
				if inTurns != strings.Contains(got.stderr, "take turns") || inTurns && c.mostAtOnce != 1 {
					t.Errorf("%d nodes were asked at once, with\n%s", c.mostAtOnce, got.stderr)
				}
			})
		})
	}
}
