package output

import (
	"context"
	"io"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Lines is an Output that prints each event as a line, such as on stdout.
// After a short write it ends the torn line and prints the event again whole.
// Printing only the rest would lose the event if the file was truncated to make room.
type Lines struct {
	out    io.Writer
	encode func(*event.Event) ([]byte, error)
	torn   bool
}

// NewLines returns an Output that writes to out. The result of encode ends with a newline.
func NewLines(out io.Writer, encode func(*event.Event) ([]byte, error)) *Lines {
	return &Lines{out: out, encode: encode}
}

// Deliver prints e in one write.
func (l *Lines) Deliver(_ context.Context, e *event.Event) error {
	line, err := l.encode(e)
	if err != nil {
		return err
	}
	if l.torn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := l.out.Write(line)
	if n > 0 {
		l.torn = line[n-1] != '\n'
	}
	return err
}
