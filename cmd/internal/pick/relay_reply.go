package pick

import (
	"encoding/json"
	"io"
	"slices"
	"sync"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
)

// pointsInLine keeps a line far below the longest that the plugin reads.
const pointsInLine = 2000

// ReplyLine is one line of an answer, with one field set. An empty one is a heartbeat.
type ReplyLine struct {
	// Head comes first. It is the node's latest event when it was asked, or zero if the daemon is down.
	Head   *Cursor         `json:"head,omitempty"`
	Event  json.RawMessage `json:"event,omitempty"`
	Notice string          `json:"notice,omitempty"`
	// Series begins a workload's history, and the Points that follow are its own.
	Series *history.Description `json:"series,omitempty"`
	Points []point              `json:"points,omitempty"`
	// Later is what has become of the name of the event that was to be explained.
	Later *Sequel `json:"later,omitempty"`
	// Done comes last. kubectl exec can succeed although its stream was cut short.
	Done bool `json:"done,omitempty"`
}

// ParseReplyLine reads a line, and says whether it could.
func ParseReplyLine(text []byte) (line ReplyLine, readable bool) {
	readable = json.Unmarshal(text, &line) == nil
	return line, readable
}

// point is a needs.Point without the names of its fields, which would be most of an answer.
type point [8]int64

// AddTo returns the history with the line's part of it added.
func (l *ReplyLine) AddTo(all []*history.Series) []*history.Series {
	if l.Series != nil {
		all = append(all, &history.Series{Description: *l.Series})
	}
	if len(all) == 0 {
		return nil
	}
	last := all[len(all)-1]
	last.Points = slices.Grow(last.Points, len(l.Points))
	for _, p := range l.Points {
		last.Points = append(last.Points, history.Point{
			Start: p[0], Seconds: uint16(p[1]), Watched: uint16(p[2]),
			Low: history.Pages(p[3]), Mean: history.Pages(p[4]), Peak: history.Pages(p[5]), Cache: history.Pages(p[6]), Flags: history.Flags(p[7]),
		})
	}
	return all
}

// ReplyWriter writes an answer, from any goroutine. After one failure every write fails, so an answer with a hole is never done.
type ReplyWriter struct {
	mu      sync.Mutex
	encoder *json.Encoder
}

// NewReplyWriter returns a Writer to out.
func NewReplyWriter(out io.Writer) *ReplyWriter { return &ReplyWriter{encoder: json.NewEncoder(out)} }

// Line writes one line.
func (w *ReplyWriter) Line(line ReplyLine) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.encoder.Encode(line)
}

// Event writes an event.
func (w *ReplyWriter) Event(e *event.Event) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return w.Line(ReplyLine{Event: text})
}

// Series writes a workload's history.
func (w *ReplyWriter) Series(s *history.Series) error {
	err := w.Line(ReplyLine{Series: &s.Description})
	for chunk := range slices.Chunk(s.Points, pointsInLine) {
		var line ReplyLine
		for _, p := range chunk {
			line.Points = append(line.Points, point{
				p.Start, int64(p.Seconds), int64(p.Watched), int64(p.Low), int64(p.Mean), int64(p.Peak), int64(p.Cache), int64(p.Flags),
			})
		}
		err = w.Line(line)
	}
	return err
}
