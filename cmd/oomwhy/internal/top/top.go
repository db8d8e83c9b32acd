// Package top is the live table of workloads.
package top

import (
	"context"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// Top says where the table comes from and how it starts out.
type Top struct {
	// Status is called once a second.
	Status func(context.Context) (*event.Status, error)
	// LastEvent finds the event to explain for a row.
	LastEvent func(context.Context, event.WorkloadStatus) (*event.Event, error)
	// Inspect looks closely at the live workload at a cgroup.
	Inspect func(ctx context.Context, cgroup string) (*event.WorkloadDetail, error)
	Order   Order
	Filter  string
	// All lists the idle rows too.
	All bool
}

// Run shows the table until the user quits or ctx ends. Unless both streams are
// a terminal, it prints the table once. Only the first failure of Status is an
// error: a later one shows on the screen until the daemon is back.
func (t *Top) Run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	status, err := t.Status(ctx)
	if err != nil {
		return err
	}
	m := &model{order: t.Order, filter: t.Filter, all: t.All}
	m.update(status, nil, time.Now())
	in, out := render.Terminal(stdin), render.Terminal(stdout)
	if in == nil || out == nil || os.Getenv("TERM") == "dumb" {
		_, err := io.WriteString(stdout, m.snapshot(render.StyleOf(stdout)))
		return err
	}
	// These would otherwise end the process with the terminal still raw.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	restore, err := takeOver(in, out)
	if err != nil {
		return err
	}
	defer restore()
	s := session{Top: t, model: m, out: out, changes: make(chan func())}
	return s.run(ctx, in)
}

// session is a Top on a terminal. Only run's goroutine touches the model: the
// others send it their changes, so a stalled daemon never holds up a key.
type session struct {
	*Top
	model   *model
	out     *os.File
	changes chan func()
	workers sync.WaitGroup
	// searching allows one row to be opened at a time, and refreshing one update of the open row.
	searching, refreshing bool
}

func (s *session) run(ctx context.Context, in *os.File) error {
	ctx, cancel := context.WithCancel(ctx)
	defer s.workers.Wait()
	defer cancel()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	typed := make(chan []key)
	s.workers.Go(func() { s.poll(ctx) })
	s.workers.Go(func() {
		readKeys(ctx, in, typed)
		cancel()
	})
	for {
		_, height := render.TerminalSize(s.out)
		if err := draw(s.out, s.model.screen(render.StyleOf(s.out), height)); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-resized:
		case change := <-s.changes:
			change()
		case keys := <-typed:
			if s.press(ctx, keys, max(height-frameLines, 1)) == quit {
				return nil
			}
		}
	}
}

func (s *session) poll(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			status, err := s.Status(ctx)
			send(ctx, s.changes, func() {
				s.model.update(status, err, time.Now())
				s.refresh(ctx)
			})
		}
	}
}

func (s *session) press(ctx context.Context, keys []key, page int) action {
	for _, k := range keys {
		switch asked := s.model.press(k, page); asked {
		case quit:
			return quit
		case openSelected, explainSelected:
			s.open(ctx, s.model.selected().WorkloadStatus, asked == explainSelected)
		}
	}
	return stay
}
