package classify

import (
	"flag"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// TestMain sets defaults only: the command line is parsed afterwards.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// anySize often repeats itself, since verdicts turn on sizes that are equal or close.
func anySize() *rapid.Generator[*uint64] {
	return rapid.Ptr(rapid.OneOf(rapid.SampledFrom([]uint64{0, 47 << 20, 48 << 20, 48<<20 + 1, math.MaxUint64}), rapid.Uint64()), true)
}

func anyMemory(t *rapid.T) event.Memory {
	size := anySize()
	return event.Memory{
		UsageBytes: size.Draw(t, "usage"), LimitBytes: size.Draw(t, "limit"), PeakBytes: size.Draw(t, "peak"),
		Request: event.Request{RequestBytes: size.Draw(t, "request"), RequestMaxBytes: size.Draw(t, "top of the range")},
	}
}

func anyFacts(t *rapid.T) Facts {
	paths := rapid.SampledFrom([]string{"/pod/app", "/pod", "/pod/app/worker", "/pod/app2", "/", ""})
	return Facts{
		// One past the last cause stands for a later one.
		Cause:     mem.Cause(rapid.SampledFrom([]int{2, 2, 1, 3, 4, 0, 5}).Draw(t, "cause")),
		Certainty: rapid.SampledFrom([]event.Certainty{event.Observed, event.Inferred}).Draw(t, "certainty"),
		Name:      "app", Cgroup: paths.Draw(t, "cgroup"), Domain: paths.Draw(t, "domain"),
		Memory: anyMemory(t), DomainMemory: anyMemory(t), LimitUnknown: rapid.Bool().Draw(t, "limit unknown"),
	}
}

func TestReasonAndScopePairAsDocumented(t *testing.T) {
	scopes := map[event.Reason][]event.Scope{
		"forced": {"manual"}, "limit_exceeded": {"own"}, "request_exceeded": {"parent", "node", "numa"},
		"parent_exhausted": {"parent"}, "node_exhausted": {"node"}, "numa_exhausted": {"numa"}, "unknown": {"unknown"},
	}
	mesos := map[event.Reason]string{"limit_exceeded": "REASON_CONTAINER_LIMITATION_MEMORY", "request_exceeded": "REASON_CONTAINER_MEMORY_REQUEST_EXCEEDED"}
	reached := map[event.Reason]bool{}
	rapid.Check(t, func(t *rapid.T) {
		f := anyFacts(t)
		got := Classify(f)
		reached[got.Reason] = true
		if !slices.Contains(scopes[got.Reason], got.Scope) || got.MesosReason != mesos[got.Reason] {
			t.Fatalf("got %+v", got)
		}
		if f.Certainty == event.Inferred && got.Certainty != event.Inferred {
			t.Fatalf("inferred facts gave %+v", got)
		}
	})
	if len(reached) != len(scopes) {
		t.Errorf("the generator reached only %v", reached)
	}
}

func TestPeakNeverMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFacts(t)
		before := Classify(f)
		f.Memory.PeakBytes, f.DomainMemory.PeakBytes = anySize().Draw(t, "new peak"), anySize().Draw(t, "new domain peak")
		if after := Classify(f); after != before {
			t.Fatalf("%+v became %+v", before, after)
		}
	})
}

func TestUsageJustUnderTheLimitChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.Uint64Range(1<<20, 1<<50).Draw(t, "limit")
		usage := limit - rapid.Uint64Range(0, limit/32).Draw(t, "shortfall")
		domain := rapid.SampledFrom([]string{"/pod/app", "/pod/app/worker", "/pod"}).Draw(t, "domain")
		f := under(domain, &limit, using(&usage, &limit, anySize().Draw(t, "request")))
		f.DomainMemory.UsageBytes = new(rapid.Uint64Range(usage, limit).Draw(t, "domain usage"))
		if got := Classify(f); got.Reason != event.ReasonLimitExceeded {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestRequestExceededOnlyOverAKnownRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFacts(t)
		got, usage, request := Classify(f), f.Memory.UsageBytes, f.Memory.RequestBytes
		exact := request != nil
		if !exact {
			request = f.Memory.RequestMaxBytes
		}
		over := usage != nil && request != nil && *usage > *request
		above := got.Scope == "parent" || got.Scope == "node" || got.Scope == "numa"
		if exceeded := got.Reason == event.ReasonRequestExceeded; exceeded != (over && above) {
			t.Fatalf("over request is %t, and got %+v", over, got)
		}
		if over && above && !exact && got.Certainty != event.Inferred {
			t.Fatalf("an estimate gave %+v", got)
		}
	})
}

func TestMessageIsOneSentenceOnTheVictimAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFacts(t)
		f.Name = "<" + rapid.String().Draw(t, "name") + "%d>"
		before, after, named := strings.Cut(Classify(f).Message, f.Name)
		words := before + "NAME" + after
		if !named || !strings.HasSuffix(words, ".") || strings.Contains(words, ". ") || strings.ContainsAny(words, "\n/%") {
			t.Fatalf("got %q", words)
		}
	})
}
