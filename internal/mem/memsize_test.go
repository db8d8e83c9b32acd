package mem

import (
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestCache(t *testing.T) {
	size := func(n uint64) *uint64 { return &n }
	for name, test := range map[string]struct {
		split event.Split
		want  uint64
	}{
		"unknown":                     {event.Split{}, 0},
		"files alone":                 {event.Split{FileBytes: size(10)}, 10},
		"shared and locked":           {event.Split{FileBytes: size(10), ShmemBytes: size(3), LockedBytes: size(2)}, 5},
		"more locked than file pages": {event.Split{FileBytes: size(10), LockedBytes: size(11)}, 0},
	} {
		if got := Cache(test.split); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
