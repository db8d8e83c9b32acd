package kubeevents

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/exporter/output"
)

// pause between writes keeps a storm of kills from becoming one of API calls.
const pause = 200 * time.Millisecond

// Run writes Events until ctx ends. Call it once.
func (p *Poster) Run(ctx context.Context) {
	for ctx.Err() == nil {
		// Both fail only when ctx ends.
		_ = output.Retry(ctx, kube.APIBackoff, func() error { return p.writeNext(ctx) })
		_ = output.Sleep(ctx, pause)
	}
}

// writeNext waits for a tally that needs writing, and writes it. After an error the tally is still pending.
func (p *Poster) writeNext(ctx context.Context) error {
	t, state := p.next()
	for ; t == nil; t, state = p.next() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.wake:
		}
	}
	err := p.client.PutWarning(ctx, state.warning, state.exists)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	before := p.swapErr(err)
	switch {
	case isFinal(err):
		p.refusals.Warn().Err(err).Msg("a Kubernetes Event was refused and is dropped")
	case err != nil:
		if before == nil || isFinal(before) {
			p.log.Warn().Err(err).Msg("cannot write Kubernetes Events; they are kept and tried again")
		}
		return err
	}
	p.settle(t, state, err == nil)
	return nil
}

// swapErr keeps how a write ended, and returns how the one before it did.
func (p *Poster) swapErr(err error) (before error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, p.lastErr = p.lastErr, err
	return before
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
