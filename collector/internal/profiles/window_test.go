package profiles

import (
	"testing"
	"time"
)

const batch = 256 << 10

func TestTheWindowLeavesOutAStartUp(t *testing.T) {
	const end = 10 * time.Minute
	type stretch struct{ from, until, pause time.Duration }
	for name, test := range map[string]struct {
		stretches []stretch
		want      time.Duration
	}{
		"a fast leak":               {[]stretch{{time.Minute, 0, 50 * time.Millisecond}}, 15 * time.Second},
		"a slow leak":               {[]stretch{{end, 0, time.Second}}, 4 * time.Minute},
		"a very slow leak":          {[]stretch{{end, 0, time.Minute}}, 8 * time.Minute},
		"a slow leak after a burst": {[]stretch{{100 * time.Second, 90 * time.Second, 20 * time.Millisecond}, {90 * time.Second, 0, 2 * time.Second}}, time.Minute},
		"a leak that then stalled":  {[]stretch{{50 * time.Second, 35 * time.Second, 50 * time.Millisecond}}, time.Minute},
	} {
		w := window{most: maxRecentSamples}
		for _, s := range test.stretches {
			for at := end - s.from; at < end-s.until; at += s.pause {
				w.add(sample{at: at, bytes: batch})
			}
		}
		if got := end - w.recentStart(end); got != test.want {
			t.Errorf("%s: the window is %s, want %s", name, got, test.want)
		}
	}
}

func TestAFullWindowSaysWhereItBegins(t *testing.T) {
	w := window{most: 16}
	for second := range time.Duration(100) {
		w.add(sample{at: second * time.Second, bytes: batch})
	}
	if len(w.samples) > 16 || w.since != w.samples[0].at-time.Second {
		t.Errorf("%d samples from %s, said to be since %s", len(w.samples), w.samples[0].at, w.since)
	}
}
