package collector

import (
	"context"
	"io"
	"time"

	"github.com/oomwhy/oomwhy/collector/history"
)

// ExportHistory writes the lines that needs.Read takes, for at least the time from since
// to this moment. It reads the disk in its caller's goroutine, and fails until the collector is ready.
func (c *Collector) ExportHistory(ctx context.Context, w io.Writer, since time.Time) error {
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
