package collector

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
)

func size(mebibytes uint64) *uint64 { return new(mebibytes * mib) }

func TestChooseSplit(t *testing.T) {
	c := &Collector{epoch: time.Now()}
	split := func(anon, file uint64, moment event.Moment) event.Split {
		return event.Split{AnonBytes: size(anon), FileBytes: size(file), SplitRead: moment}
	}
	statAt := func(second time.Duration, anon, file uint64) *node {
		n := sampled(nil)
		n.recent.addStat(cgroupfs.Stat{Anon: size(anon), File: size(file), InactiveFile: size(file)}, second*time.Second, 0)
		return n
	}
	for name, test := range map[string]struct {
		usage       *uint64
		read        event.Split
		node        *node
		want        event.Split
		wantWorking *uint64
	}{
		"it adds up":                  {size(64), split(50, 10, ""), statAt(99, 60, 4), split(50, 10, event.AtKill), nil},
		"a small cgroup's slack":      {size(2), split(1, 0, ""), nil, split(1, 0, event.AtKill), nil},
		"stale, and nothing better":   {size(64), split(20, 0, ""), nil, split(20, 0, event.BeforeKill), nil},
		"stale, and a closer sample":  {size(64), split(20, 0, ""), statAt(99, 50, 4), split(50, 4, event.BeforeKill), size(60)},
		"stale, and a worse sample":   {size(64), split(20, 0, ""), statAt(99, 5, 4), split(20, 0, event.BeforeKill), nil},
		"none read, and a sample":     {size(64), event.Split{}, statAt(99, 5, 4), split(5, 4, event.BeforeKill), size(60)},
		"a sample from after":         {size(64), event.Split{}, statAt(101, 60, 4), event.Split{}, nil},
		"a cgroup with no statistics": {size(64), event.Split{}, sampled(nil), event.Split{}, nil},
		"no usage to compare with":    {nil, event.Split{}, statAt(99, 60, 4), event.Split{}, nil},
	} {
		got := event.Memory{UsageBytes: test.usage, Split: test.read}
		c.chooseSplit(&got, test.node, c.epoch.Add(100*time.Second))
		if diff := cmp.Diff(event.Memory{UsageBytes: test.usage, WorkingSetBytes: test.wantWorking, Split: test.want}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// pod is a cgroup with a limit of 96 MiB and containers in it.
func pod(containers ...*node) *node {
	parent := &node{Cgroup: cgroupfs.Cgroup{Path: "/pod"}, index: -1, limit: size(96), children: map[*node]struct{}{}}
	for i, n := range containers {
		n.Path, n.identity, parent.children[n] = "/pod/"+string(rune('a'+i)), &workload.Identity{}, struct{}{}
	}
	return parent
}

func TestEstimateUsage(t *testing.T) {
	c := &Collector{epoch: time.Now()}
	// The kill is at second 100, and what is left afterwards says nothing of it.
	victim := func(cache, peak uint64, peakRoseAt time.Duration) *node {
		n := sampled(map[int]uint64{98: 20, 99: 40, 101: 1})
		n.cache, n.peak, n.hasPeak, n.peakRoseAt = cache*mib, peak*mib, peak > 0, peakRoseAt*time.Second
		n.peakFlatAt = n.peakRoseAt - 2*time.Second
		return n
	}
	longUnread := victim(0, 90, 101)
	longUnread.peakFlatAt = 30 * time.Second
	for name, test := range map[string]struct {
		node   *node
		anon   uint64
		domain string
		want   *uint64
	}{
		"no evidence":                         {nil, 0, "", nil},
		"the log alone":                       {nil, 30, "", size(30)},
		"the last sample before":              {victim(0, 0, 0), 30, "", size(40)},
		"the log saw more":                    {victim(0, 0, 0), 50, "", size(50)},
		"cache had been reclaimed":            {victim(15, 0, 0), 0, "", size(25)},
		"nothing but cache":                   {victim(45, 0, 0), 0, "", nil},
		"an old peak":                         {victim(0, 90, 50), 0, "/pod", size(40)},
		"a peak that has just risen":          {victim(0, 90, 101), 0, "/pod", size(90)},
		"a peak that rose at an unknown time": {longUnread, 0, "/pod", nil},
		"never more than the domain":          {victim(0, 0, 0), 200, "/pod", size(96)},
		"no peak: what the others left it":    {victim(0, 0, 0), 0, "/pod", size(66)},
	} {
		domain := pod()
		if test.node != nil {
			domain = pod(test.node, sampled(map[int]uint64{99: 30}))
		}
		kill := &source.Kill{Time: c.epoch.Add(100 * time.Second), AnonBytes: test.anon * mib, Domain: test.domain}
		if diff := cmp.Diff(test.want, c.estimateUsage(kill, test.node, domain)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestTheRestOfADomainIsUnknownOnceANeighbourShrinks(t *testing.T) {
	victim, neighbour := sampled(nil), sampled(map[int]uint64{99: 80})
	if rest := restOfDomain(pod(victim, neighbour), victim, func(n *node) { n.usage = mib }); rest != 0 {
		t.Errorf("the victim is charged with %d bytes", rest)
	}
}
