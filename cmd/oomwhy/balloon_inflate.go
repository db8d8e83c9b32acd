package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// balloonHost hands out memory, which stays until the process ends.
type balloonHost interface {
	HasSwap() bool
	// Map reserves page-aligned memory that is not yet resident.
	Map(size int) ([]byte, error)
	Lock(block []byte) error
	// Populate may make block resident faster than touching it would.
	Populate(block []byte)
}

// balloon is a plan for growing. Size and Step are rounded up to whole pages.
type balloon struct {
	Size, Step uint64
	// Interval is the time from the start of one step to the start of the next.
	Interval time.Duration
	// Hold is how long to stay at full size.
	Hold time.Duration

	Host               balloonHost
	Progress, Warnings io.Writer
}

// Inflate grows to b.Size and returns after b.Hold. If ctx ends first, so does
// Inflate, which is an error only while it is still growing.
func (b *balloon) Inflate(ctx context.Context) error {
	if b.Size == 0 || b.Step == 0 {
		return errors.New("the size and --step must be above zero, such as 64M")
	}
	if b.Interval < 0 || b.Hold < 0 {
		return errors.New("--interval and --hold cannot be negative")
	}
	if err := b.grow(ctx); err != nil {
		return err
	}
	if b.Hold > 0 {
		fmt.Fprintf(b.Progress, "balloon: holding for %s\n", b.Hold)
		sleep(ctx, b.Hold)
	}
	return nil
}

func (b *balloon) grow(ctx context.Context) error {
	total, step := wholePages(b.Size), wholePages(b.Step)
	// With swap, unlocked pages would be pushed out instead of filling the limit.
	lock := b.Host.HasSwap()
	var next time.Time
	for held := uint64(0); held < total; {
		if sleep(ctx, time.Until(next)); ctx.Err() != nil {
			return fmt.Errorf("interrupted at %s of %s", event.FormatBytes(held), event.FormatBytes(total))
		}
		next = time.Now().Add(b.Interval)
		size := min(step, total-held)
		block, err := b.Host.Map(int(size))
		if err != nil {
			return fmt.Errorf("map %s more at %s: %w", event.FormatBytes(size), event.FormatBytes(held), err)
		}
		lock = lock && b.lock(block)
		b.touch(block, held)
		held += size
		fmt.Fprintf(b.Progress, "balloon: %s of %s\n", event.FormatBytes(held), event.FormatBytes(total))
	}
	return nil
}

func (b *balloon) lock(block []byte) bool {
	err := b.Host.Lock(block)
	if err != nil {
		fmt.Fprintf(b.Warnings,
			"oomwhy: warning: cannot lock memory (%v), so it may be swapped out; run as root or raise ulimit -l\n", err)
	}
	return err == nil
}

// touch writes to each page, since a page that is only read costs nothing. The
// writes differ so that KSM cannot merge the pages.
func (b *balloon) touch(block []byte, held uint64) {
	b.Host.Populate(block)
	page := os.Getpagesize()
	stamp := uint64(os.Getpid())<<40 + held + 1
	for offset := 0; offset < len(block); offset += page {
		binary.NativeEndian.PutUint64(block[offset:], stamp+uint64(offset))
	}
}

func wholePages(n uint64) uint64 {
	page := uint64(os.Getpagesize())
	return (n + page - 1) / page * page
}

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
