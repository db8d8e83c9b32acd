package daemon

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/rs/zerolog/diode"

	"github.com/oomwhy/oomwhy/exporter/render"
)

// logBacklog is how many lines wait for a blocked stderr before the oldest go.
const logBacklog = 256

// logger never blocks its caller.
type logger struct {
	zerolog.Logger
	queue diode.Writer
	drops atomic.Uint64
}

func newLogger(stderr io.Writer, level zerolog.Level, format string) *logger {
	// The wrapper keeps the queue from closing stderr.
	var out io.Writer = struct{ io.Writer }{stderr}
	if format == "console" || (format == "auto" && render.Terminal(stderr) != nil) {
		out = zerolog.ConsoleWriter{
			Out: out, TimeFormat: time.TimeOnly, NoColor: !render.StyleOf(stderr).Colors,
			// Messages and errors can hold a cgroup's path.
			FormatPrepare: func(fields map[string]any) error {
				for key, value := range fields {
					if text, ok := value.(string); ok {
						fields[key] = render.Text(text)
					}
				}
				return nil
			},
		}
	}
	l := &logger{}
	l.queue = diode.NewWriter(out, logBacklog, 0, func(missed int) { l.drops.Add(uint64(missed)) })
	l.Logger = zerolog.New(l.queue).Level(level).With().Timestamp().Logger()
	return l
}

func (l *logger) close() { waitBriefly(func() { _ = l.queue.Close() }) }
