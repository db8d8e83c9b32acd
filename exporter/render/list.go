package render

import (
	"io"

	"github.com/oomwhy/oomwhy/collector/event"
)

// listLookahead is how many events a List holds back to learn whether they are from several nodes.
const listLookahead = 256

// List writes the entries of a tail, with their nodes if there are several.
type List struct {
	out   io.Writer
	style Style
	held  []*event.Event
	added int
	// node is the first that was named, and several says that another was too.
	node    string
	several bool
}

// NewList returns a List that writes to out.
func NewList(out io.Writer, style Style) *List { return &List{out: out, style: style} }

// Add writes an event, now or with Flush.
func (l *List) Add(e *event.Event) error {
	if l.node == "" {
		l.node = e.Node
	}
	l.several = l.several || e.Node != "" && e.Node != l.node
	l.held = append(l.held, e)
	l.added++
	if l.added < listLookahead && !l.several {
		return nil
	}
	return l.Flush()
}

// Flush writes the events that are held back.
func (l *List) Flush() error {
	held := l.held
	l.held = nil
	for _, e := range held {
		if _, err := io.WriteString(l.out, entry(e, l.style, l.several)); err != nil {
			return err
		}
	}
	return nil
}
