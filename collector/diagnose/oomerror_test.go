package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestMoreIsAdvisedOnlyWhereItWouldHelp(t *testing.T) {
	size := func(mebibytes uint64) *uint64 { return new(mebibytes << 20) }
	now := time.Unix(1e9, 0)
	grew := func(e *event.Event) {
		e.OOMError.Process.StartTime = now.Add(-2 * time.Minute)
		for second := range uint64(60) {
			e.History = append(e.History, event.Sample{Time: now.Add(time.Duration(second-59) * time.Second), UsageBytes: (30 + second) << 20})
		}
	}
	refused := func(limit event.Limit, value, used, requested uint64) func(*event.Event) {
		return func(e *event.Event) {
			o := e.OOMError
			o.Limit, o.LimitBytes, o.UsedBytes, o.RequestedBytes = limit, size(value), size(used), size(requested)
		}
	}
	type edits = []func(*event.Event)
	for name, c := range map[string]struct {
		edits         edits
		changes, says string
	}{
		"a small heap": {nil, "[{-Xmx 1536m}]", "too small"},
		"a percentage": {edits{func(e *event.Event) { e.Program.HeapOptions = []string{"-XX:MaxRAMPercentage=3"} }}, "[{-XX:MaxRAMPercentage 75}]", ""},
		"no limit":     {edits{func(e *event.Event) { e.Memory.LimitBytes = nil }}, "[{-Xmx 256m}]", ""},
		"a tighter parent": {edits{func(e *event.Event) {
			e.Domain = &event.Domain{Memory: &event.Memory{LimitBytes: size(512), Split: event.Split{AnonBytes: size(346)}}}
		}}, "[{-Xmx 192m}]", ""},
		"a heap that fills it":     {edits{func(e *event.Event) { e.Memory.LimitBytes = size(128) }}, "[]", "no room"},
		"a leak":                   {edits{grew}, "[]", "only delay a leak"},
		"a leak in a touched heap": {edits{func(e *event.Event) { e.OOMError.GrowthSeconds = 3600 }}, "[]", "only delay a leak"},
		"a neighbour that grew":    {edits{grew, func(e *event.Event) { e.OOMError.Process.StartTime = now.Add(-3 * time.Second) }}, "[{-Xmx 1536m}]", ""},
		"days without a sign":      {edits{func(e *event.Event) { e.OOMError.Process.StartTime = now.Add(-72 * time.Hour) }}, "[]", "slow leak or a larger load"},
		"one object":               {edits{func(e *event.Event) { e.OOMError.PeakRSSBytes = size(30) }}, "[]", "never filled"},
		"direct buffers":           {edits{refused(event.LimitJavaDirect, 64, 0, 0)}, "[{-XX:MaxDirectMemorySize 256m}]", ""},
		"direct buffers that leak": {edits{refused(event.LimitJavaDirect, 64, 0, 0), grew}, "[]", "DirectByteBuffers"},
		"a large request":          {edits{refused(event.LimitAddressSpace, 500, 100, 1024)}, "[{LimitAS 1408M}]", ""},
		"one above the cgroup's":   {edits{refused(event.LimitAddressSpace, 500, 100, 3000)}, "[{LimitAS 4096M} {limit 4096Mi}]", "OOM-killed instead"},
		"an absurd one":            {edits{refused(event.LimitAddressSpace, 500, 100, 76000)}, "[]", "74 GiB at once"},
		"a small one":              {edits{refused(event.LimitAddressSpace, 100, 100, 1)}, "[]", "use less"},
		"a small one after growth": {edits{refused(event.LimitAddressSpace, 100, 100, 1), grew}, "[]", "leaks"},
		"one that freed it all": {edits{refused(event.LimitAddressSpace, 100, 100, 1), grew, func(e *event.Event) {
			e.History[58].UsageBytes, e.History[59].UsageBytes, e.OOMError.Process.AnonBytes, e.OOMError.Process.RSSBytes = 5<<20, 6<<20, size(5), size(12)
		}}, "[]", "leaks"},
		"a reservation":            {edits{refused(event.LimitAddressSpace, 500, 100, 76000), func(e *event.Event) { e.OOMError.Reserving = true }}, "[{LimitAS infinity}]", ""},
		"a promise that would fit": {edits{refused(event.LimitOvercommit, 4096, 4000, 1024)}, "[{vm.overcommit_ratio 70}]", ""},
		"one that would not":       {edits{refused(event.LimitOvercommit, 4096, 4000, 6000)}, "[]", "Add swap"},
		"a file above its tmpfs":   {edits{refused(event.LimitTmpfs, 64, 0, 128)}, "[{size 192m}]", ""},
		"a tmpfs that others fill": {edits{refused(event.LimitTmpfs, 64, 0, 1)}, "[]", "Delete"},
		"the mappings of threads": {edits{func(e *event.Event) {
			e.OOMError.Limit, e.OOMError.LimitCount, e.OOMError.Process.Threads = event.LimitMapCount, 65530, 30000
		}}, "[]", "starts threads"},
	} {
		process := event.Victim{Process: event.Process{Comm: "java"}, StartTime: now.Add(-4 * time.Second), Footprint: event.Footprint{AnonBytes: size(90)}}
		e := &event.Event{
			Time: now, Kind: event.KindOOMError, Workload: &event.Workload{Cgroup: "/api"}, Memory: &event.Memory{LimitBytes: size(2048)},
			Program:  &event.Program{HeapMaxBytes: size(64)},
			OOMError: &event.OOMError{Limit: event.LimitJavaHeap, LimitBytes: size(64), PeakRSSBytes: size(100), NodeBytes: 8 << 30, Process: process},
		}
		for _, edit := range c.edits {
			edit(e)
		}
		if d := Diagnose(e); fmt.Sprint(d.Changes) != c.changes || !strings.Contains(d.Message+d.Fix, c.says) || d.Fix == "" {
			t.Errorf("%s: %v %s %s", name, d.Changes, d.Message, d.Fix)
		}
	}
}
