package output

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Lines is an Output that prints each event as a line, such as on stdout.
// After a short write it ends the torn line and prints the event again whole.
// Printing only the rest would lose the event if the file was truncated to make room.
type Lines struct {
	out    io.Writer
	encode func(*event.Event) ([]byte, error)
	begun  bool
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
	// A file shows how it ends, which covers an earlier run's torn line and a truncation.
	if !l.begun || l.torn {
		if torn, known := endsMidLine(l.out); known {
			l.torn = torn
		}
		l.begun = true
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

// endsMidLine knows only of a regular file that this process may read.
func endsMidLine(out io.Writer) (torn, known bool) {
	file, ok := out.(*os.File)
	if !ok {
		return false, false
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false, false
	}
	if info.Size() == 0 {
		return false, true
	}
	// A shell opens the file for writing only.
	readable, err := os.Open(fmt.Sprint("/proc/self/fd/", file.Fd()))
	if err != nil {
		return false, false
	}
	defer readable.Close()
	var last [1]byte
	_, err = readable.ReadAt(last[:], info.Size()-1)
	return last[0] != '\n', err == nil
}
