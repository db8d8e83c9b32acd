package explain

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/screentest"
	"github.com/oomwhy/oomwhy/collector/event"
)

// adviceCase changes a sample event, and gives the start of each piece of advice.
type adviceCase struct {
	change func(e *event.Event)
	want   []string
}

func checkAdvice(t *testing.T, sample func() *event.Event, cases map[string]adviceCase) {
	t.Helper()
	for name, c := range cases {
		e := sample()
		c.change(e)
		if got := advice(e); !slices.EqualFunc(got, c.want, strings.HasPrefix) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func history(mebibytes ...uint64) func(*event.Event) {
	return func(e *event.Event) { e.History = screentest.History(mebibytes...) }
}

func filled(s event.Split) func(*event.Event) {
	return func(e *event.Event) { e.History, e.Memory.Split = nil, s }
}

func TestAdviceAtOwnLimit(t *testing.T) {
	plain := []string{"Raise the limit"}
	checkAdvice(t, screentest.Leak, map[string]adviceCase{
		"no history":     {history(), plain},
		"flat":           {history(56, 56, 56, 56, 56, 56), plain},
		"sawtooth":       {history(20, 50, 25, 52, 30, 54, 22, 50, 52, 54, 55), plain},
		"one old step":   {history(10, 52, 53, 54, 55, 55, 55, 55), plain},
		"spike":          {history(4, 4, 5, 5, 5, 5, 30), []string{"A sudden spike, from 5 MiB to 56 MiB within 3 s"}},
		"slow leak":      {history(50, 51, 52, 53, 54, 55), []string{"Steady growth, 1.1 MiB/s"}},
		"tmpfs":          {filled(event.Split{ShmemBytes: mib(40)}), []string{"tmpfs or shared memory held 40 MiB of its 56 MiB"}},
		"a little tmpfs": {filled(event.Split{ShmemBytes: mib(5)}), plain},
		"dirty":          {filled(event.Split{DirtyBytes: mib(30)}), []string{"Dirty cache"}},
		"kernel, socket": {filled(event.Split{KernelBytes: mib(20), SocketBytes: mib(20)}), []string{"Kernel memory", "Socket buffers"}},
		"idle, then a leak": {func(e *event.Event) {
			e.History[0].Time = e.Time.Add(-time.Hour)
		}, []string{"Steady growth, 4.2 MiB/s for 12 s"}},
		"a climb that had stopped": {func(e *event.Event) {
			e.History = screentest.History(10, 20, 30, 40, 50, 56)
			e.Time = e.Time.Add(30 * time.Second)
		}, plain},
		"only kernel memory is left after the kill": {func(e *event.Event) {
			e.History, e.Memory.UsageBytes = nil, mib(1)
			e.Memory.Split = event.Split{KernelBytes: mib(1), SplitRead: event.AfterKill}
		}, plain},
		"usage read after the kill does not end the ramp": {func(e *event.Event) {
			e.Limitation.Certainty, e.Memory.UsageBytes = event.Inferred, mib(1)
		}, []string{"Steady growth"}},
		"worker": {func(e *event.Event) { e.Victims[0].Main = new(false) }, []string{"Steady growth", "The main process was spared"}},
		"forced": {func(e *event.Event) { e.Limitation.Reason = event.ReasonForced }, []string{"Someone pressed SysRq-f"}},
	})
}

func TestAdviceForAGapFitsWhatBecameOfItsEvents(t *testing.T) {
	cause := func(c event.GapCause) func(*event.Event) { return func(e *event.Event) { e.Gap.Cause = c } }
	checkAdvice(t, func() *event.Event { return &event.Event{Kind: event.KindGap, Gap: &event.Gap{}} }, map[string]adviceCase{
		"pruned":      {cause(event.GapSlowReader), []string{"They expired from the journal and cannot be read again."}},
		"not expired": {cause(event.GapJournal), []string{"They were damaged or never stored."}},
	})
}

func TestAdviceInASharedDomain(t *testing.T) {
	const flat, small, crowded = "Its own usage was flat", "A small victim: its oom_score_adj of 969", "The node holds more"
	checkAdvice(t, screentest.Neighbour, map[string]adviceCase{
		"a big neighbour":    {func(*event.Event) {}, []string{"Limit the culprit", small}},
		"no score":           {func(e *event.Event) { e.Victims[0].OOMScoreAdj = new(0) }, []string{"Limit the culprit"}},
		"within its request": {func(e *event.Event) { e.Consumers[0].RequestBytes = mib(1800) }, []string{crowded, flat, small}},
		"no consumers":       {func(e *event.Event) { e.Consumers = nil }, []string{crowded, flat}},
		"the node's tmpfs": {func(e *event.Event) {
			e.Consumers, e.History, e.Domain.Memory.ShmemBytes = nil, nil, mib(1024)
		}, []string{crowded, "tmpfs or shared memory held 1 GiB of the domain's 2 GiB"}},
		"the victim is the largest": {func(e *event.Event) {
			e.Limitation.Reason, e.History = event.ReasonRequestExceeded, nil
			e.Memory.UsageBytes, e.Victims[0].RSSBytes, e.Consumers[0].UsageBytes = mib(1000), mib(1000), 700<<20
		}, []string{"Raise its request"}},
	})
}
