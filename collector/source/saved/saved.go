// Package saved reads events from text that was kept: kernel logs with their OOM
// reports, and oomwhy's own JSON, among any other lines. Its memory does not grow
// with the input, and it trusts nothing in it.
package saved

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/oomwhy/oomwhy/collector/event"
)

// The sources that are not files.
const (
	Stdin  = "-"
	Kernel = "kernel"
)

// Read yields the events of a source in the order of the input, until yield returns an
// error. The source is a file's path, Stdin, or Kernel for this boot's log.
//
// An event from a kernel log has a Seq that counts within the input, and a zero Time unless the log
// gives one with its zone. An event that the input holds twice is yielded once.
func Read(source string, stdin io.Reader, yield func(*event.Event) error) (Summary, error) {
	r := newReader(source, yield)
	var err error
	switch source {
	case "":
		err = errors.New("the source is empty: name a file, - for stdin, or kernel")
	case Kernel, "/dev/kmsg":
		// Read as a file, the device would wait for its next message for ever.
		err = r.readKernel()
	case Stdin:
		err = r.readText(stdin)
	default:
		err = r.readFile(source)
	}
	if err == nil {
		r.end()
		err = r.queue.err
	}
	return r.summary, err
}

// reader holds the state of one Read.
type reader struct {
	summary Summary
	queue   queue
	hosts   hosts
	pieces  pieces
}

func newReader(source string, yield func(*event.Event) error) *reader {
	r := &reader{summary: Summary{Source: source}}
	r.queue = queue{summary: &r.summary, yield: yield, spans: map[uint64]span{}}
	r.hosts = hosts{summary: &r.summary, queue: &r.queue, byName: map[string]*host{}}
	return r
}

func (r *reader) readFile(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("there is no file %q: name a file, - for stdin, or kernel for this boot's log", path)
	}
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%q is a directory: name a file in it, or pipe several to stdin with zcat -f", path)
	}
	return r.readText(file)
}

// line reads one line of text, without its ending.
func (r *reader) line(line []byte) {
	if len(line) == 0 {
		return
	}
	r.summary.Lines++
	r.queue.offset += len(line)
	// An indented event starts with a line that is only a brace.
	if r.summary.Lines > r.hosts.watchUntil && !r.pieces.open() && line[len(line)-1] != '{' && !clues.finds(line) {
		return
	}
	text, whole := r.pieces.join(clean(string(line)))
	if whole && !r.readJSON(text, 0) {
		r.kernelLine(text)
	}
}

func (r *reader) kernelLine(text string) {
	if m, ok := parseMessage(text); ok {
		r.hosts.read(m)
	}
}

func (r *reader) end() {
	r.summary.Damaged += r.pieces.end()
	r.hosts.end()
	r.queue.flush()
}
