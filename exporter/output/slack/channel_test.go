package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// chat is a running Channel and its other end.
type chat struct {
	*Channel
	t   *testing.T
	seq uint64
	// up is closed once messages are taken.
	up chan struct{}

	mu sync.Mutex
	// sizes has the number of events in each message.
	sizes []uint64
	last  time.Time
}

func withChat(t *testing.T, test func(*chat)) {
	synctest.Test(t, func(t *testing.T) {
		c := &chat{t: t, up: make(chan struct{})}
		c.Channel = NewChannel(c)
		go func() { _ = c.Run(t.Context()) }()
		test(c)
	})
}

func (c *chat) Send(ctx context.Context, message output.Message) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.up:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if since := time.Since(c.last); since < time.Second {
		c.t.Errorf("a message came %s after the last", since)
	}
	size := uint64(1)
	// Only a summary starts with a number.
	_, _ = fmt.Sscanf(string(message.Body), `{"text":"%d more events`, &size)
	c.sizes, c.last = append(c.sizes, size), time.Now()
	return nil
}

func (c *chat) deliver(e *event.Event) {
	c.seq++
	e.Seq = c.seq
	if err := c.Deliver(c.t.Context(), e); err != nil {
		c.t.Fatal(err)
	}
}

func (c *chat) kills(count int, pause time.Duration) {
	for range count {
		c.deliver(screentest.Bare())
		time.Sleep(pause)
	}
	synctest.Wait()
}

func (c *chat) sent() []uint64 {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.sizes)
}

func (c *chat) expect(waiting, overdue uint64, sizes ...uint64) {
	c.t.Helper()
	if got := c.sent(); !slices.Equal(got, sizes) || c.Waiting() != waiting || c.Overdue() != overdue {
		c.t.Errorf("sent %v, waiting from %d, %d overdue; want %v, %d and %d", got, c.Waiting(), c.Overdue(), sizes, waiting, overdue)
	}
}

func TestAStormBecomesASummaryAndThenEnds(t *testing.T) {
	withChat(t, func(c *chat) {
		close(c.up)
		c.kills(200, 0)
		time.Sleep(9 * time.Second)
		// The cursor stays before what is gathered, which is no backlog.
		c.expect(6, 0, 1, 1, 1, 1, 1)
		time.Sleep(burstWindow)
		c.expect(0, 0, 1, 1, 1, 1, 1, 195)
		c.kills(1, 0)
		c.expect(0, 0, 1, 1, 1, 1, 1, 195, 1)
	})
}

func TestOccasionalKillsAreNoStorm(t *testing.T) {
	withChat(t, func(c *chat) {
		close(c.up)
		for sent := range 20 {
			c.kills(1, 0)
			c.expect(0, 0, slices.Repeat([]uint64{1}, sent+1)...)
			time.Sleep(time.Minute)
		}
	})
}

func TestALongStormIsAMessageEveryFiveMinutes(t *testing.T) {
	withChat(t, func(c *chat) {
		close(c.up)
		c.kills(720, 5*time.Second)
		time.Sleep(longestGathering)
		var events uint64
		for _, size := range c.sent() {
			events += size
		}
		if sent := c.sent(); events != 720 || len(sent) > burst+5+12 {
			t.Errorf("an hour's storm gave %v", sent)
		}
	})
}

func TestAnOutageLosesNothingAndEndsInASummary(t *testing.T) {
	withChat(t, func(c *chat) {
		c.kills(100, time.Hour)
		c.expect(1, 100)
		close(c.up)
		<-c.Progress()
		time.Sleep(time.Minute)
		c.expect(0, 0, 1, 1, 1, 1, 1, 95)
	})
}

func TestProfilesAndQuietNewsAreNotSentAndStartNoStorm(t *testing.T) {
	withChat(t, func(c *chat) {
		close(c.up)
		for range 10 {
			ended, throttled := screentest.Thrashing(), screentest.Thrashing()
			ended.Pressure.Phase, throttled.Pressure.State = event.PhaseEnd, event.Throttled
			for _, e := range []*event.Event{screentest.Event(0, event.KindProfile), ended, throttled} {
				c.deliver(e)
			}
		}
		c.expect(0, 0)
		c.kills(1, 0)
		c.expect(0, 0, 1)
	})
}

func TestTheStandInOfASummaryCountsEveryEventAndNamesNone(t *testing.T) {
	var s summary
	for _, e := range []*event.Event{screentest.Leak(), screentest.Leak(), screentest.Neighbour()} {
		s.add(e)
	}
	text := string(s.message().StandIn())
	for part, want := range map[string]bool{
		"3 events on n1: 2 × OOM kill (limit_exceeded), 1 × OOM kill (node_exhausted)": true, "events 1 to 2": true, "shop": false, "cart": false,
	} {
		if strings.Contains(text, part) != want {
			t.Errorf("want %q to be there: %t, in %s", part, want, text)
		}
	}
}

func TestARefusalInA200Blocks(t *testing.T) {
	for body, want := range map[string]bool{`{"ok":false,"error":"not_authed"}`: true, `{"ok":true}`: false, `{}`: false, "ok": false} {
		err := Judge(output.Reply{Status: 200, Body: []byte(body)})
		if _, blocked := errors.AsType[output.Misconfiguration](err); blocked != want || (err != nil) != want {
			t.Errorf("%s gives %v", body, err)
		}
	}
}
