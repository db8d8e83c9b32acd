package profiles

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// Stacks that differ only in an instruction become one once they have names, so more are named than listed.
	maxNamedStacks, maxListedStacks = 512, 32
	// maxListedBytes bounds the text of an event's frames.
	maxListedBytes = 48 << 10
	// A profile is in doubt if more than this part of it is.
	doubtShare = 5
)

// namedStack is a stack whose addresses have been turned into frames.
type namedStack struct {
	bytes   uint64
	pid     int
	comm    string
	purpose bpf.Purpose
	frames  []frame
	link    bpf.Link
	// linkFrame is where link points, and nearCallee says that its call went to just before the innermost frame.
	linkFrame  frame
	nearCallee bool
	// unwound says that the frames are the unwinder's, and whole that it reached their end.
	unwound, whole                  bool
	heap                            heap
	inMallocHeap, onCollectorThread bool
	// err is why the process's mappings are unknown.
	err error
}

// callSite returns the address to name for a stack's frame. A return address can lie just past the function that made the call.
func callSite(depth int, address uint64) uint64 { return address - uint64(min(depth, 1)) }

func (n names) stack(s stack, bytes uint64) namedStack {
	p, addresses := s.process, s.addresses()
	named := namedStack{bytes: bytes, pid: p.pid(), comm: p.comm, purpose: s.purpose, heap: p.heap, inMallocHeap: s.inMallocHeap, onCollectorThread: s.onCollectorThread}
	if s.isUnwound() {
		named.unwound, named.whole, named.frames = true, s.unwound.Value().whole, n.unpack(p, s.unwound.Value().frames)
	}
	if p.mappings == nil && !named.namesScript() {
		named.err = cmp.Or(p.err, errGone)
	}
	for depth, address := range addresses {
		named.frames = append(named.frames, n.frameAt(p, callSite(depth, address)))
	}
	if s.link.Address != 0 && len(addresses) > 0 && (len(addresses) == 1 || addresses[1] != s.link.Address) {
		named.link, named.linkFrame = s.link, n.frameAt(p, callSite(1, s.link.Address))
		named.nearCallee = addresses[0]-s.link.Callee < longestLeaf
	}
	return named
}

// complete fills in an event's profile from the samples since a time.
func (t *target) complete(e *event.Event, start time.Duration, end ending) {
	samples := withoutUnanswered(t.after(start), end.at)
	// What the unwinder followed says more alone than beside the addresses from before it had begun.
	if lacking, largest := t.describe(e.Profile, samples, start, end); lacking[end.whyNotUnwound] > 0 {
		later, from := t.sinceUnwound(samples, largest)
		if later != nil && (lacking[end.whyNotUnwound] > e.Profile.TotalBytes/noteShare || len(later) > len(samples)/2) {
			t.describe(e.Profile, later, max(from, start), end)
		}
	}
	name, p := e.Workload.DisplayName(), e.Profile
	switch {
	case p.TotalBytes == 0 && p.GivenBackBytes == 0:
		p.Message = fmt.Sprintf("%s took no new memory in %g s.", name, p.Seconds)
	case p.TotalBytes == 0:
		p.Message = fmt.Sprintf("%s took about %s of new memory in %g s, and gave it back.", name, event.FormatBytes(p.GivenBackBytes), p.Seconds)
	case p.Measure == event.MeasureKept:
		p.Message = fmt.Sprintf("%s took and kept about %s of new memory in %g s.", name, event.FormatBytes(p.TotalBytes), p.Seconds)
	default:
		p.Message = fmt.Sprintf("%s first touched about %s of new memory in %g s.", name, event.FormatBytes(p.TotalBytes), p.Seconds)
	}
}

// describe sets all of a profile but its message. It returns what that lacks, and the process that took most.
func (t *target) describe(profile *event.Profile, samples []sample, start time.Duration, end ending) (lacking lacks, most *process) {
	tally := t.count(samples, start, end)
	*profile = event.Profile{
		KillSeq: profile.KillSeq, Seconds: max(math.Round((end.at-start).Seconds()*10)/10, 0.1),
		Measure: tally.measure, CacheBytes: t.cacheAfter(start),
	}
	byProcess := map[*process]uint64{}
	for s, bytes := range tally.counted {
		profile.TotalBytes, profile.Samples = profile.TotalBytes+bytes, tally.samples
		if byProcess[s.process] += bytes; byProcess[s.process] > byProcess[most] {
			most = s.process
		}
	}
	for _, bytes := range tally.givenBack {
		profile.GivenBackBytes += bytes
	}
	lacking, doubts := lacks{}, lacks{}
	var stacks []event.Stack
	var doubted uint64
	largest := slices.SortedFunc(maps.Keys(tally.counted), func(a, b stack) int { return cmp.Compare(tally.counted[b], tally.counted[a]) })
	for _, s := range largest[:min(len(largest), maxNamedStacks)] {
		named := t.names.stack(s, tally.counted[s])
		stacks = append(stacks, named.listed(lacking, end.whyNotUnwound))
		doubt := named.doubt()
		if doubt == "" && tally.givenBack[s] > named.bytes {
			doubt = borrowedDoubt
		}
		if doubt != "" {
			doubts[doubt], doubted = doubts[doubt]+named.bytes, doubted+named.bytes
		}
	}
	profile.Stacks, profile.Notes = largestJoined(stacks), lacking.notes(profile.TotalBytes)
	if doubted > profile.TotalBytes/doubtShare {
		profile.Doubt = doubts.notes(0)[0]
	}
	if profile.Samples > 0 && profile.Samples < roughSamples {
		profile.Notes = append(profile.Notes, fmt.Sprintf("The shares are rough: the number of samples is only %d.", profile.Samples))
	}
	return lacking, most
}

// largestJoined joins the stacks that have the same names, and returns as many as an event may list.
func largestJoined(stacks []event.Stack) []event.Stack {
	joined, index := []event.Stack{}, map[string]int{}
	for _, s := range stacks {
		key := fmt.Sprint(s.PID, s.CutShort, s.Frames)
		if i, known := index[key]; known {
			joined[i].Bytes += s.Bytes
		} else {
			index[key], joined = len(joined), append(joined, s)
		}
	}
	slices.SortStableFunc(joined, func(a, b event.Stack) int { return cmp.Compare(b.Bytes, a.Bytes) })
	text := 0
	for i, s := range joined {
		text += len(strings.Join(s.Frames, " "))
		if i == maxListedStacks || text > maxListedBytes {
			return slices.Clone(joined[:i])
		}
	}
	return joined
}
