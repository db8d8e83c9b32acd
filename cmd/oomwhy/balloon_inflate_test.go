package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// fakeHost hands out small blocks from Go's heap.
type fakeHost struct {
	swap            bool
	mapErr, lockErr error
	blocks          [][]byte
	locks           int
}

func (h *fakeHost) HasSwap() bool   { return h.swap }
func (h *fakeHost) Populate([]byte) {}

func (h *fakeHost) Map(size int) ([]byte, error) {
	h.blocks = append(h.blocks, make([]byte, size))
	return h.blocks[len(h.blocks)-1], h.mapErr
}

func (h *fakeHost) Lock([]byte) error {
	h.locks++
	return h.lockErr
}

// threeSteps is a balloon of two whole steps and a half, and all that it prints.
func threeSteps(host *fakeHost) (*balloon, *strings.Builder) {
	out := &strings.Builder{}
	return &balloon{Size: 320<<10 - 1, Step: 128 << 10, Host: host, Progress: out, Warnings: out}, out
}

func TestTouchesEveryPage(t *testing.T) {
	host := &fakeHost{}
	b, out := threeSteps(host)
	if err := b.Inflate(t.Context()); err != nil {
		t.Fatal(err)
	}
	want := "balloon: 128 KiB of 320 KiB\nballoon: 256 KiB of 320 KiB\nballoon: 320 KiB of 320 KiB\n"
	if out.String() != want || host.locks != 0 {
		t.Errorf("%d locks, and printed:\n%s", host.locks, out)
	}
	distinct := map[string]bool{string(make([]byte, os.Getpagesize())): true}
	for _, block := range host.blocks {
		for page := range slices.Chunk(block, os.Getpagesize()) {
			distinct[string(page)] = true
		}
	}
	if got, want := len(distinct)-1, 320<<10/os.Getpagesize(); got != want {
		t.Errorf("%d pages are written and unlike the others, want %d", got, want)
	}
}

func TestPace(t *testing.T) {
	for _, c := range []struct{ interval, hold, want time.Duration }{
		{0, 0, 0}, {time.Second, 0, 2 * time.Second}, {time.Second, time.Minute, 62 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, _ := threeSteps(&fakeHost{})
			b.Interval, b.Hold = c.interval, c.hold
			start := time.Now()
			if err := b.Inflate(t.Context()); err != nil || time.Since(start) != c.want {
				t.Errorf("%+v took %s on the fake clock: %v", c, time.Since(start), err)
			}
		})
	}
}

func TestInterruptionFailsOnlyWhileGrowing(t *testing.T) {
	for after, fails := range map[time.Duration]bool{time.Second / 2: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), after)
			defer cancel()
			b, _ := threeSteps(&fakeHost{})
			b.Interval, b.Hold = time.Second, time.Hour
			if err := b.Inflate(ctx); (err != nil) != fails {
				t.Errorf("interrupted after %s: %v", after, err)
			}
		})
	}
}

func TestLocksWhereThereIsSwap(t *testing.T) {
	for lockErr, want := range map[error]struct{ locks, warnings int }{nil: {3, 0}, syscall.EPERM: {1, 1}} {
		host := &fakeHost{swap: true, lockErr: lockErr}
		b, out := threeSteps(host)
		err := b.Inflate(t.Context())
		if err != nil || len(host.blocks) != 3 || host.locks != want.locks || strings.Count(out.String(), "warning") != want.warnings {
			t.Errorf("lock error %v: %v, %d locks, printed:\n%s", lockErr, err, host.locks, out)
		}
	}
}

func TestReportsARefusedMapping(t *testing.T) {
	b, _ := threeSteps(&fakeHost{mapErr: syscall.ENOMEM})
	if err := b.Inflate(t.Context()); !errors.Is(err, syscall.ENOMEM) {
		t.Errorf("got %v", err)
	}
}
