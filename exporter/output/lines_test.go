package output

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

func encodeSeq(e *event.Event) ([]byte, error) { return fmt.Appendf(nil, "<%d>\n", e.Seq), nil }

// crampedWriter takes so many bytes in each of its first writes, and fails.
type crampedWriter struct {
	text strings.Builder
	room []int
}

func (w *crampedWriter) Write(data []byte) (int, error) {
	if len(w.room) == 0 {
		return w.text.Write(data)
	}
	n, _ := w.text.Write(data[:w.room[0]])
	w.room = w.room[1:]
	return n, syscall.ENOSPC
}

func TestATornLineIsEndedBeforeTheNext(t *testing.T) {
	for _, c := range []struct {
		room []int
		want string
	}{
		{nil, "<1>\n<2>\n"},
		{[]int{0, 0}, "<1>\n<2>\n"},
		{[]int{2}, "<1\n<1>\n<2>\n"},
		{[]int{2, 0, 1}, "<1\n<1>\n<2>\n"},
		{[]int{2, 2}, "<1\n<\n<1>\n<2>\n"},
	} {
		out := &crampedWriter{room: c.room}
		lines := NewLines(out, encodeSeq)
		for seq := uint64(1); seq <= 2; {
			if lines.Deliver(t.Context(), &event.Event{Seq: seq}) == nil {
				seq++
			}
		}
		if got := out.text.String(); got != c.want {
			t.Errorf("with room for %v: got %q, want %q", c.room, got, c.want)
		}
	}
}
