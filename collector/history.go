package collector

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/oomwhy/oomwhy/collector/history"
)

// recordNeeds has the registry's samples stored, if there is a place for them.
func (c *Collector) recordNeeds() {
	if c.options.History == nil {
		return
	}
	c.recorder = history.NewRecorder(c.cgroups, c.options.History)
	c.cgroups.OnStat(c.recorder.Observe)
}

// ExportHistory writes the lines that needs.Read takes, for at least the time from since
// to this moment. It reads the disk in its caller's goroutine, and fails until the collector is ready.
func (c *Collector) ExportHistory(ctx context.Context, w io.Writer, since time.Time) error {
	if c.options.History == nil {
		return errors.New("this collector stores no history")
	}
	// This comes first, so that a point which is stored meanwhile is sent twice and not never.
	unstored, err := ask(ctx, c, func() *history.Batch { return c.recorder.Unstored() })
	if err == nil {
		err = c.options.History.Export(w, since)
	}
	if err == nil {
		_, err = unstored.WriteTo(w)
	}
	return err
}
