package evidence

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
)

const mib = hosttest.MiB

var size = hosttest.Size

// onNode runs a test on a made-up node, with a clock of its own.
func onNode(t *testing.T, name string, test func(*testing.T, *hosttest.Node, *Gatherer)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			n := hosttest.NewNode(t, registry.Options{ReadPeaks: true})
			test(t, n, NewGatherer(n.Cgroups, Options{}))
		})
	})
}

func TestChooseSplit(t *testing.T) {
	split := func(anon, file uint64, moment event.Moment) event.Split {
		return event.Split{AnonBytes: size(anon), FileBytes: size(file), ShmemBytes: size(0), SplitRead: moment}
	}
	// sample is the cgroup's memory.stat, read that long after the kill. The cgroup is gone when the event is made.
	type sample struct {
		after      time.Duration
		anon, file uint64
	}
	const before = -time.Second
	withSockets := func(s event.Split, pageTables *uint64) event.Split {
		s.SocketBytes, s.PageTableBytes = size(0), pageTables
		return s
	}
	for name, test := range map[string]struct {
		usage       *uint64
		read        event.Split
		sample      *sample
		want        event.Split
		wantWorking *uint64
	}{
		"it adds up":                  {size(64), split(50, 10, ""), &sample{before, 60, 4}, split(50, 10, event.AtKill), nil},
		"pipes on 5.10":               {size(64), withSockets(split(3, 0, ""), nil), nil, withSockets(split(3, 0, event.AtKill), nil), nil},
		"the same on a later kernel":  {size(64), withSockets(split(3, 0, ""), size(0)), nil, withSockets(split(3, 0, event.BeforeKill), size(0)), nil},
		"a small cgroup's slack":      {size(2), split(1, 0, ""), nil, split(1, 0, event.AtKill), nil},
		"stale, and nothing better":   {size(64), split(20, 0, ""), nil, split(20, 0, event.BeforeKill), nil},
		"stale, and a closer sample":  {size(64), split(20, 0, ""), &sample{before, 50, 4}, split(50, 4, event.BeforeKill), size(60)},
		"stale, and a worse sample":   {size(64), split(20, 0, ""), &sample{before, 5, 4}, split(20, 0, event.BeforeKill), nil},
		"none read, and a sample":     {size(64), event.Split{}, &sample{before, 5, 4}, split(5, 4, event.BeforeKill), size(60)},
		"a sample from after":         {size(64), event.Split{}, &sample{time.Second, 60, 4}, event.Split{}, nil},
		"a cgroup with no statistics": {size(64), event.Split{}, nil, event.Split{}, nil},
		"no usage to compare with":    {nil, event.Split{}, &sample{before, 60, 4}, event.Split{}, nil},
	} {
		onNode(t, name, func(t *testing.T, n *hosttest.Node, b *Gatherer) {
			web, killed := n.Make("/web.service"), time.Now()
			if test.sample != nil {
				web.Anon, web.File = test.sample.anon*mib, test.sample.file*mib
				n.Pass(1)
				killed = time.Now().Add(-test.sample.after)
			}
			web.Remove()
			got := event.Memory{UsageBytes: test.usage, Split: test.read}
			b.chooseSplit(&got, n.Find(web.Path), killed)
			if diff := cmp.Diff(event.Memory{UsageBytes: test.usage, WorkingSetBytes: test.wantWorking, Split: test.want}, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestEstimateUsage(t *testing.T) {
	// The victim was last sampled at 40 MiB, of which cache was page cache. Its
	// memory.peak, if the kernel has one, was oldPeak then and newPeak after the kill.
	for name, test := range map[string]struct {
		cache, oldPeak, newPeak uint64
		// unread is how long before the kill the victim was last sampled.
		unread    time.Duration
		unseen    bool
		neighbour uint64
		anon      uint64
		domain    string
		want      *uint64
	}{
		"no evidence":                         {unseen: true},
		"the log alone":                       {unseen: true, anon: 30, want: size(30)},
		"the last sample before":              {anon: 30, want: size(40)},
		"the log saw more":                    {anon: 50, want: size(50)},
		"cache had been reclaimed":            {cache: 15, want: size(25)},
		"nothing but cache":                   {cache: 40},
		"an old peak":                         {oldPeak: 90, newPeak: 90, domain: "/pod.slice", want: size(40)},
		"a peak that has just risen":          {oldPeak: 40, newPeak: 90, domain: "/pod.slice", want: size(90)},
		"a peak that rose at an unknown time": {oldPeak: 40, newPeak: 90, unread: time.Minute, domain: "/pod.slice"},
		"never more than the domain":          {anon: 200, domain: "/pod.slice", want: size(96)},
		"no peak: what the others left it":    {neighbour: 30, domain: "/pod.slice", want: size(66)},
		"no peak, and a neighbour has shrunk": {neighbour: 1, domain: "/pod.slice", want: size(40)},
	} {
		onNode(t, name, func(t *testing.T, n *hosttest.Node, b *Gatherer) {
			n.Make("/pod.slice").WithLimit(96)
			victim, neighbour := n.Make("/pod.slice/a.service"), n.Make("/pod.slice/b.service").Holding(30)
			victim.Anon, victim.File, victim.Watermark = (40-test.cache)*mib, test.cache*mib, test.oldPeak*mib
			n.Pass(3)
			time.Sleep(test.unread + time.Second/2)
			kill := &source.Kill{Time: time.Now(), AnonBytes: test.anon * mib, Domain: test.domain}
			time.Sleep(time.Second / 10)
			victim.Anon, victim.File, victim.Watermark = mib, 0, test.newPeak*mib
			neighbour.Holding(test.neighbour)
			cgroup := n.Find(victim.Path)
			if test.unseen {
				cgroup = nil
			}
			if diff := cmp.Diff(test.want, b.estimateUsage(kill, cgroup, n.Find("/pod.slice"))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
