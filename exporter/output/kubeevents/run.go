package kubeevents

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/kube"
)

// pause between writes keeps a storm of kills from becoming one of API calls.
const pause = 200 * time.Millisecond

// Run writes Events until ctx ends. Call it once.
func (p *Poster) Run(ctx context.Context) {
	refusals := p.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	for failures := 0; ; {
		t, state := p.next()
		if t == nil {
			select {
			case <-ctx.Done():
				return
			case <-p.wake:
				continue
			}
		}
		err := p.client.PutWarning(ctx, state.warning, state.exists)
		if ctx.Err() != nil {
			return
		}
		p.noteOutcome(err)
		delay := pause
		if err == nil || isFinal(err) {
			if err != nil {
				refusals.Warn().Err(err).Msg("a Kubernetes Event was refused and is dropped")
			}
			failures = 0
			p.settle(t, state, err == nil)
		} else {
			failures++
			if failures == 1 {
				p.log.Warn().Err(err).Msg("cannot write Kubernetes Events; they are kept and tried again")
			}
			delay = kube.RetryDelay(failures, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

func (p *Poster) noteOutcome(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastErr = err
}

// Err returns why the latest write failed, or nil.
func (p *Poster) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lastErr
}

// Blocked says whether the latest write was refused for the setup, such as the token or the rights.
func (p *Poster) Blocked() bool {
	refusal, ok := errors.AsType[*kube.StatusError](p.Err())
	return ok && !refusal.AboutObject() && !refusal.Transient()
}

// next returns a tally that needs writing and a copy of it. The tally goes to
// the back, so that one busy or failing pod does not starve the others.
func (p *Poster) next() (*tally, tally) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.tallies, (*tally).pending)
	if i < 0 {
		return nil, tally{}
	}
	t := p.tallies[i]
	p.tallies = append(slices.Delete(p.tallies, i, i+1), t)
	return t, *t
}

// settle ends the write of sent, a copy of t that further kills may have outdated.
func (p *Poster) settle(t *tally, sent tally, written bool) {
	count := sent.warning.Count
	p.mu.Lock()
	defer p.mu.Unlock()
	if !written {
		p.drops += uint64(count - t.handled)
	}
	t.handled, t.exists = count, t.exists || written
	t.waitingFrom = sent.latest + 1
	signal(p.progress)
	signal(p.room)
}

// isFinal reports whether the refusal is of this Event alone, so that no mending of the setup would let it through.
func isFinal(err error) bool {
	refusal, ok := errors.AsType[*kube.StatusError](err)
	return ok && refusal.AboutObject()
}
