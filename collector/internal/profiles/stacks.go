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
	// err is why the process's mappings are unknown.
	err error
}

// callSite returns the address to name for a stack's frame. A return address can lie just past the function that made the call.
func callSite(depth int, address uint64) uint64 { return address - uint64(min(depth, 1)) }

func (n names) stack(s stack, bytes uint64) namedStack {
	p, addresses := s.process, s.addresses()
	named := namedStack{bytes: bytes, pid: p.pid(), comm: p.comm, purpose: s.purpose}
	if p.mappings == nil {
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

// complete fills in an event's profile from the samples between two times.
func (t *target) complete(e *event.Event, start, end time.Duration) {
	samples, profile := t.after(start), e.Profile
	weights := weigh(samples)
	profile.Seconds, profile.CacheBytes = max(math.Round((end-start).Seconds()*10)/10, 0.1), t.cacheAfter(start)
	for _, bytes := range weights {
		profile.TotalBytes += bytes
	}
	lacking := lacks{}
	var stacks []event.Stack
	largest := slices.SortedFunc(maps.Keys(weights), func(a, b stack) int { return cmp.Compare(weights[b], weights[a]) })
	for _, s := range largest[:min(len(largest), maxNamedStacks)] {
		named := t.names.stack(s, weights[s])
		stacks = append(stacks, named.listed(lacking))
	}
	profile.Stacks, profile.Notes = largestJoined(stacks), lacking.notes(profile.TotalBytes)
	if len(samples) > 0 && len(samples) < roughSamples {
		profile.Notes = append(profile.Notes, fmt.Sprintf("The shares are rough: the number of samples is only %d.", len(samples)))
	}
	if profile.TotalBytes == 0 {
		profile.Message = fmt.Sprintf("%s took no new memory in %g s.", e.Workload.DisplayName(), profile.Seconds)
	} else {
		profile.Message = fmt.Sprintf("%s first touched about %s of new memory in %g s.", e.Workload.DisplayName(), event.FormatBytes(profile.TotalBytes), profile.Seconds)
	}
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
