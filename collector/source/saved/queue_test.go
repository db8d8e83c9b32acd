package saved

import (
	"strings"
	"testing"
)

func TestARepeatFromTooFarBackIsSaidToBePossible(t *testing.T) {
	r := newReader(nil)
	const last = 2*remembered + 10
	for seq := uint64(10); seq <= last; seq++ {
		r.queue.isRepeat(identity{node: "a", seq: seq})
	}
	// These are a repeat that is still known, an older event and another node's.
	for id, want := range map[identity]bool{{node: "a", seq: last}: true, {node: "a", seq: 9}: false, {node: "b", seq: 20}: false} {
		if r.queue.isRepeat(id) != want || r.summary.Notices() != nil {
			t.Errorf("%v: want a repeat: %t, and no notice in %q", id, want, r.summary.Notices())
		}
	}
	if r.queue.isRepeat(identity{node: "a", seq: 20}) || !strings.Contains(strings.Join(r.summary.Notices(), ""), "up to 1 event may be counted twice") {
		t.Errorf("got %q", r.summary.Notices())
	}
}
