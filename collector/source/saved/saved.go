// Package saved reads events from text that was kept: kernel logs with their OOM
// reports, and oomwhy's own JSON, among any other lines. Its memory does not grow
// with the input, and it trusts nothing in it.
package saved

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// The sources that are not files.
const (
	Stdin  = "-"
	Kernel = "kernel"
)

// Read yields the events of the sources in the order of the input, until yield returns an
// error. A source is a file's path, Stdin, or Kernel for this boot's log.
//
// An event from a kernel log has a Seq that counts within the input, and a zero Time unless the log
// gives one with its zone. An event that the input holds twice is yielded once.
func Read(sources []string, stdin io.Reader, yield func(*event.Event) error) (Summary, error) {
	r := newReader(yield)
	for i, source := range sources {
		if slices.Contains(sources[:i], source) {
			continue
		}
		if err := cmp.Or(r.readSource(source, stdin), r.queue.err); err != nil {
			return r.summary, err
		}
	}
	r.queue.flush()
	return r.summary, r.queue.err
}

// readSource reads a source to its end, so that a report which it leaves open explains nothing in the next.
func (r *reader) readSource(source string, stdin io.Reader) error {
	if source == "/dev/kmsg" {
		// Read as a file, the device would wait for its next message for ever.
		source = Kernel
	}
	r.source, r.summary.Sources = source, append(r.summary.Sources, source)
	var err error
	switch source {
	case "":
		err = errors.New("the source is empty: name a file, - for stdin, or kernel")
	case Kernel:
		err = r.readKernel()
	case Stdin:
		err = r.readText(stdin)
	default:
		err = r.readFile(source)
	}
	if err == nil {
		r.end()
	}
	return err
}

// reader holds the state of one Read.
type reader struct {
	// source is the one being read.
	source  string
	summary Summary
	queue   queue
	hosts   hosts
	// These four join what is spread over lines, in the order in which they see a line.
	journal journal
	table   table
	pieces  pieces
	batch   batch
	order   order
}

func newReader(yield func(*event.Event) error) *reader {
	r := &reader{}
	r.queue = queue{summary: &r.summary, yield: yield, spans: map[uint64]span{}}
	r.hosts = hosts{summary: &r.summary, queue: &r.queue, byName: map[string]*host{}}
	r.order = order{summary: &r.summary, hosts: &r.hosts}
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
	if len(line) > 0 {
		r.summary.Lines++
		r.queue.offset += len(line)
	}
	if r.table.columns == nil && r.journal.takes(line, r.readRecord) || len(line) == 0 || r.table.takes(line, r) {
		return
	}
	// An indented object starts with a line that ends in a brace.
	if !r.pieces.open() && line[len(line)-1] != '{' && !r.wants(line) {
		r.batch.passOver(line)
		return
	}
	text, whole := r.pieces.join(clean(string(line)))
	if whole && !r.readJSON(text, 0) && !r.readRecords(text, record{}) {
		r.addLine(text)
	}
}

func (r *reader) end() {
	r.journal.end(r.readRecord)
	dropped, overlong := r.pieces.end()
	r.summary.Damaged += dropped
	r.summary.LargeObjects += overlong
	r.readBatch()
	r.order.release()
	r.hosts.end()
	r.batch, r.table, r.order = batch{}, table{}, order{summary: &r.summary, hosts: &r.hosts}
}
