package registry

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
)

const mib = 1 << 20

func inMiB(n uint64) *uint64 { return new(n * mib) }

// sampled is a removed cgroup, so that nothing reads its files. Its usage in
// MiB is given by the second at which it was read.
func sampled(usages map[int]uint64) *Cgroup {
	n := &Cgroup{index: -1, Sampled: Sampled{recent: &history{}, HasStat: true}}
	for second := range 1000 {
		if usage, ok := usages[second]; ok {
			n.Usage, n.HasUsage, n.changedAt = usage*mib, true, time.Duration(second)*time.Second
			n.recent.add(n.asSample(n.changedAt))
		}
	}
	return n
}

func TestHistoryIsOrderedBoundedAndCoversTheMinute(t *testing.T) {
	for seed := range uint64(30) {
		random, h, at := rand.New(rand.NewPCG(seed, 0)), history{}, time.Duration(0)
		longestPause := []time.Duration{100 * time.Millisecond, 2 * time.Second, 2 * time.Minute}[seed%3]
		h.add(sample{})
		for i := range uint64(2000) {
			at += 1 + time.Duration(random.Int64N(int64(longestPause)))
			latest := sample{at: at, usage: i}
			h.add(latest)
			h.add(sample{at: at - time.Duration(i%2)})
			kept := h.samples
			if kept[len(kept)-1] != latest || len(kept) > 250 || kept[0].at > max(0, at-historyTime) ||
				!slices.IsSortedFunc(kept, func(a, b sample) int { return int(a.at - b.at) }) {
				t.Fatalf("seed %d: after %v, the history is %v", seed, latest, kept)
			}
		}
	}
}

func TestHistoryUntilAKill(t *testing.T) {
	c := &Registry{epoch: time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)}
	at := func(second int, usage uint64) event.Sample {
		return event.Sample{Time: c.epoch.Add(time.Duration(second) * time.Second), UsageBytes: usage * mib}
	}
	steady := sampled(map[int]uint64{5: 8})
	steady.recent = nil
	for name, test := range map[string]struct {
		cgroup *Cgroup
		usage  *uint64
		want   []event.Sample
	}{
		"a ramp, without what came after": {
			sampled(map[int]uint64{97: 10, 98: 20, 99: 30, 101: 1}), inMiB(32), []event.Sample{at(97, 10), at(98, 20), at(99, 30), at(100, 32)},
		},
		"older samples give the minute's start": {sampled(map[int]uint64{10: 1, 20: 2, 70: 3}), nil, []event.Sample{at(40, 2), at(70, 3)}},
		"a cgroup that has not changed":         {steady, inMiB(9), []event.Sample{at(40, 8), at(100, 9)}},
		"first read after the kill":             {sampled(map[int]uint64{101: 1}), inMiB(32), nil},
		"never read":                            {sampled(nil), inMiB(32), nil},
		"never seen":                            {nil, inMiB(32), nil},
	} {
		if diff := cmp.Diff(test.want, c.History(test.cgroup, at(100, 0).Time, &event.Memory{UsageBytes: test.usage})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestGrowth(t *testing.T) {
	noStat := sampled(map[int]uint64{90: 10, 100: 30})
	noStat.HasStat = false
	cached := sampled(map[int]uint64{90: 10, 100: 30})
	cached.inactiveFile = 20 * mib
	for name, test := range map[string]struct {
		cgroup *Cgroup
		want   *float64
	}{
		"a leak":             {sampled(map[int]uint64{60: 500, 90: 10, 95: 11, 100: 30}), new(2.0 * mib)},
		"shrinking":          {sampled(map[int]uint64{80: 30, 95: 20}), new(-1.0 * mib)},
		"an old spike":       {sampled(map[int]uint64{60: 10, 70: 500}), new(0.0)},
		"only cache grows":   {cached, new(0.0)},
		"four seconds old":   {sampled(map[int]uint64{96: 2, 100: 10}), new(2.0 * mib)},
		"one second old":     {sampled(map[int]uint64{99: 2, 100: 10}), nil},
		"no known cache use": {noStat, nil},
		"never read":         {sampled(nil), nil},
	} {
		if diff := cmp.Diff(test.want, test.cgroup.Growth(100*time.Second)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
