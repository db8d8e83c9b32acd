package lookup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestTheLastEventsOfAnInputAreBounded(t *testing.T) {
	var input strings.Builder
	for seq := range mostHeld + 1 {
		fmt.Fprintf(&input, `{"schema":1,"stream_id":"s","seq":%d,"time":"2026-01-02T03:04:05Z","kind":"userspace_kill","source":"ebpf"}`+"\n", seq+1)
	}
	for last, want := range map[int]int{mostHeld: mostHeld, mostHeld + 1: 0, All: mostHeld + 1} {
		source, got := Saved{Sources: []string{"-"}, Stdin: strings.NewReader(input.String()), Notice: func(text string) { t.Error(text) }}, 0
		err := source.Tail(t.Context(), Query{Last: last}, func(*event.Event) error {
			got++
			return nil
		})
		if got != want || strings.Contains(fmt.Sprint(err), "leave out -n") != (want == 0) {
			t.Errorf("the last %d gave %d events and %v", last, got, err)
		}
	}
}
