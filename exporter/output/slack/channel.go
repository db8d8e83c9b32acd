// Package slack tells a chat channel of events, in short messages for the incoming webhooks of Slack, Mattermost and Google Chat.
package slack

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
)

const (
	// A storm begins with the event after burst messages within burstWindow, or
	// after as many that are still unsent. It ends after calm without an event.
	burst       = 5
	burstWindow = 5 * time.Minute
	calm        = 2 * time.Minute
	// A storm's first summary gathers for firstGathering, and each further one twice as long.
	firstGathering   = 10 * time.Second
	longestGathering = 5 * time.Minute
	// spacing is Slack's limit of a message a second.
	spacing = time.Second
)

// Sender posts a message until it is taken or refused for good. It fails only when ctx ends.
type Sender interface {
	Send(ctx context.Context, message output.Message) error
}

// Channel is a follower's output. It sends messages in the order of their
// events, and its memory is bounded however many wait.
type Channel struct {
	sender         Sender
	wake, progress chan struct{}

	mu sync.Mutex
	// ready are the messages that should go now. The first stays until it is sent.
	ready []*summary
	// open gathers a storm's events, which all come after those that are ready, until due.
	open *summary
	due  time.Time
	// gathering is the time that the latest summary had, or 0 outside a storm.
	gathering time.Duration
	// singles are when the latest events with a message of their own came, oldest first.
	singles   [burst]time.Time
	lastEvent time.Time
}

var _ output.Gatherer = (*Channel)(nil)

// NewChannel returns a Channel that sends nothing until Run.
func NewChannel(sender Sender) *Channel {
	return &Channel{sender: sender, wake: make(chan struct{}, 1), progress: make(chan struct{}, 1)}
}

// Deliver takes e, if it belongs in chat. It never blocks.
func (c *Channel) Deliver(_ context.Context, e *event.Event) error {
	if title(e) == "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.summaryFor(time.Now()).add(e)
	notify(c.wake)
	return nil
}

// summaryFor returns the message that an event which comes now belongs to.
func (c *Channel) summaryFor(now time.Time) *summary {
	if now.Sub(c.lastEvent) >= calm {
		c.gathering = 0
	}
	c.lastEvent = now
	switch {
	case c.open != nil:
		return c.open
	case c.gathering == 0 && len(c.ready) < burst && now.Sub(c.singles[0]) >= burstWindow:
		c.singles = [burst]time.Time(append(c.singles[1:], now))
		c.ready = append(c.ready, &summary{})
		return c.ready[len(c.ready)-1]
	}
	c.gathering = min(max(2*c.gathering, firstGathering), longestGathering)
	c.open, c.due = &summary{}, now.Add(c.gathering)
	return c.open
}

// Run sends messages until ctx ends. Call it once.
func (c *Channel) Run(ctx context.Context) error {
	for {
		next, later := c.next()
		if next == nil {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-c.wake:
			case <-later:
			}
			continue
		}
		if err := c.sender.Send(ctx, next.message()); err != nil {
			return err
		}
		c.settle()
		if err := output.Sleep(ctx, spacing); err != nil {
			return err
		}
	}
}

// next returns the message to send, which no longer changes, or else when one may be due.
func (c *Channel) next() (*summary, <-chan time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.ready) == 0 {
		if c.open == nil {
			return nil, nil
		}
		if wait := time.Until(c.due); wait > 0 {
			return nil, time.After(wait)
		}
		c.ready, c.open = append(c.ready, c.open), nil
	}
	return c.ready[0], nil
}

func (c *Channel) settle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ready = slices.Delete(c.ready, 0, 1)
	notify(c.progress)
}

// Waiting returns the lowest seq that is taken and not yet sent, or 0.
func (c *Channel) Waiting() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case len(c.ready) > 0:
		return c.ready[0].first.Seq
	case c.open != nil:
		return c.open.first.Seq
	}
	return 0
}

// Progress receives after a message was sent or dropped. It is for one reader.
func (c *Channel) Progress() <-chan struct{} { return c.progress }

// Overdue leaves out a summary that is still gathering, so that a long storm does not pass for an outage.
func (c *Channel) Overdue() (events uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.ready {
		events += s.count
	}
	if c.open != nil && !time.Now().Before(c.due) {
		events += c.open.count
	}
	return events
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
