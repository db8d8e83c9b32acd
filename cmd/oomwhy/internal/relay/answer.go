package relay

import (
	"encoding/json"
	"io"
	"slices"
	"sync"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/needs"
)

// pointsInLine keeps a line far below the longest that the plugin reads.
const pointsInLine = 2000

// Line is one line of an answer, with one field set. An empty one is a heartbeat.
type Line struct {
	// Head comes first. It is the node's latest event when it was asked, or zero if the daemon is down.
	Head   *Cursor         `json:"head,omitempty"`
	Event  json.RawMessage `json:"event,omitempty"`
	Notice string          `json:"notice,omitempty"`
	// Series begins a workload's history, and the Points that follow are its own.
	Series *needs.Description `json:"series,omitempty"`
	Points []point            `json:"points,omitempty"`
	// Done comes last. kubectl exec can succeed although its stream was cut short.
	Done bool `json:"done,omitempty"`
}

// ParseLine reads a line, and says whether it could.
func ParseLine(text []byte) (line Line, readable bool) {
	readable = json.Unmarshal(text, &line) == nil
	return line, readable
}

// point is a needs.Point without the names of its fields, which would be most of an answer.
type point [8]int64

// AddTo returns the history with the line's part of it added.
func (l *Line) AddTo(history []*needs.Series) []*needs.Series {
	if l.Series != nil {
		history = append(history, &needs.Series{Description: *l.Series})
	}
	if len(history) == 0 {
		return nil
	}
	last := history[len(history)-1]
	last.Points = slices.Grow(last.Points, len(l.Points))
	for _, p := range l.Points {
		last.Points = append(last.Points, needs.Point{
			Start: p[0], Seconds: uint16(p[1]), Watched: uint16(p[2]),
			Low: needs.Pages(p[3]), Mean: needs.Pages(p[4]), Peak: needs.Pages(p[5]), Cache: needs.Pages(p[6]), Flags: needs.Flags(p[7]),
		})
	}
	return history
}

// Writer writes an answer, from any goroutine. After one failure every write fails, so an answer with a hole is never done.
type Writer struct {
	mu      sync.Mutex
	encoder *json.Encoder
}

// NewWriter returns a Writer to out.
func NewWriter(out io.Writer) *Writer { return &Writer{encoder: json.NewEncoder(out)} }

// Line writes one line.
func (w *Writer) Line(line Line) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.encoder.Encode(line)
}

// Event writes an event.
func (w *Writer) Event(e *event.Event) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return w.Line(Line{Event: text})
}

// Series writes a workload's history.
func (w *Writer) Series(s *needs.Series) error {
	err := w.Line(Line{Series: &s.Description})
	for chunk := range slices.Chunk(s.Points, pointsInLine) {
		var line Line
		for _, p := range chunk {
			line.Points = append(line.Points, point{
				p.Start, int64(p.Seconds), int64(p.Watched), int64(p.Low), int64(p.Mean), int64(p.Peak), int64(p.Cache), int64(p.Flags),
			})
		}
		err = w.Line(line)
	}
	return err
}
