package history

import (
	"testing"
	"time"
)

const mebibyte = 1 << 20

func TestAMeterTellsPeaksFromCache(t *testing.T) {
	// A reading here is in MiB.
	type reading struct{ need, cache, reused, watermark, refaults uint64 }
	type want struct {
		peak, cache, brief uint64
		refaulted          bool
	}
	for name, c := range map[string]struct {
		justMade bool
		readings []reading
		want     want
	}{
		"a peak between samples":      {true, []reading{{40, 10, 0, 50, 0}, {40, 10, 0, 210, 0}}, want{peak: 200, brief: 200}},
		"a peak before the first":     {true, []reading{{40, 0, 0, 200, 0}}, want{peak: 200, brief: 200}},
		"a watermark from before":     {false, []reading{{40, 0, 0, 900, 0}, {41, 0, 0, 900, 0}}, want{peak: 41}},
		"a file that is read once":    {true, []reading{{40, 0, 0, 40, 0}, {40, 150, 0, 190, 0}, {40, 300, 0, 340, 0}}, want{peak: 40}},
		"and then deleted":            {true, []reading{{40, 290, 0, 330, 0}, {40, 0, 0, 330, 0}}, want{peak: 40}},
		"a file that is read again":   {true, []reading{{40, 300, 0, 340, 0}, {40, 300, 280, 340, 0}}, want{peak: 40, cache: 280}},
		"a file that does not fit":    {true, []reading{{40, 300, 0, 340, 0}, {40, 300, 0, 340, 500}}, want{peak: 40, cache: 300, refaulted: true}},
		"a few pages that come back":  {true, []reading{{40, 300, 0, 340, 0}, {40, 300, 0, 340, 20}}, want{peak: 40}},
		"a kernel without watermarks": {true, []reading{{40, 0, 0, 0, 0}, {90, 0, 0, 0, 0}, {40, 0, 0, 0, 0}}, want{peak: 90}},
	} {
		m := NewMeter(c.justMade)
		for i, r := range c.readings {
			m.Observe(time.Duration(i)*time.Second, Reading{
				Need: r.need * mebibyte, Reclaimable: r.cache * mebibyte, Reused: r.reused * mebibyte, Watermark: r.watermark * mebibyte,
				Refaults: r.refaults * mebibyte / pageSize,
			})
		}
		p, _ := m.Take(Step, monday)
		if got := (want{p.Peak.Bytes() / mebibyte, p.Cache.Bytes() / mebibyte, m.BriefPeak() / mebibyte, p.Flags&Refaulted != 0}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAReadingHoldsUntilTheNext(t *testing.T) {
	m := NewMeter(true)
	if _, ok := m.Take(time.Second, monday); ok || m.HasNews() {
		t.Error("there is a point before the first reading")
	}
	m.Observe(0, Reading{Need: 100 * pageSize})
	m.Observe(225*time.Second, Reading{Need: 500 * pageSize})
	first, _ := m.Take(Step, monday.Add(Step))
	second, _ := m.Take(2*Step, monday.Add(2*Step))
	if first != (Point{monday.Unix(), 300, 300, 100, 200, 500, 0, Started}) || second != (Point{first.End(), 300, 300, 500, 500, 500, 0, 0}) || m.HasNews() {
		t.Errorf("got %+v and %+v", first, second)
	}
}
