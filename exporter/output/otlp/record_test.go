package otlp

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// The module testenv/otlpdecode has the OpenTelemetry Collector's library read this golden file.
func TestEveryKindOfEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		for _, e := range screentest.EveryKind() {
			r := newRequest(e, []byte(`{"seq":1}`), nil)
			r.ResourceLogs[0].ScopeLogs[0].Scope.Version = "v1.2.3"
			if err := json.NewEncoder(&out).Encode(r); err != nil {
				t.Fatal(err)
			}
		}
		screentest.Golden(t, "requests", strings.ReplaceAll(out.String(), `{"key"`, "\n  "+`{"key"`))
	})
}

func valueOf(list []keyValue, key string) anyValue {
	if i := slices.IndexFunc(list, func(kv keyValue) bool { return kv.Key == key }); i >= 0 {
		return list[i].Value
	}
	return anyValue{}
}

func TestTheResource(t *testing.T) {
	e := screentest.Leak()
	e.Workload.Owner, e.Workload.OwnerKind = "api", "Deployment"
	a := resourceAttributes(e, map[string]string{"service.name": "mine", "k8s.pod.name": "the daemon's"})
	if a["k8s.deployment.name"].String != "api" || a["service.name"].String != "mine" || a["k8s.pod.name"].String != "api-0" {
		t.Errorf("got %v", a)
	}
	e.Workload = &event.Workload{Runtime: "podman", Pod: "web", Name: "app"}
	a = resourceAttributes(e, nil)
	if a["container.name"].String != "app" || len(a) != 3 {
		t.Errorf("a pod of Podman gives %v", a)
	}
}

func TestAKnownZeroIsSentAndWhatDoesNotFitIsLeftOut(t *testing.T) {
	e := screentest.Leak()
	e.Memory.RequestBytes, e.Memory.UsageBytes, e.Memory.LimitBytes = new(uint64(0)), nil, new(uint64(math.MaxUint64))
	list := recordAttributes(e, nil).list()
	for key, want := range map[string]string{"oomwhy.request_bytes": "0", "oomwhy.usage_bytes": "", "oomwhy.limit_bytes": ""} {
		if got := valueOf(list, key).Int; got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
}

func TestChangesAreOneAttribute(t *testing.T) {
	for want, changes := range map[string][]event.Change{"-Xms=96m -Xmx=96m": {{Setting: "-Xms", Value: "96m"}, {Setting: "-Xmx", Value: "96m"}}, "": nil} {
		got, found := recordAttributes(screentest.Leak(), &event.Diagnosis{Changes: changes})["oomwhy.changes"]
		if got.String != want || found != (want != "") {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}

func TestALargeProfileKeepsItsLargestStacks(t *testing.T) {
	e := screentest.Event(1, event.KindProfile)
	e.Profile = &event.Profile{}
	for i := range uint64(50) {
		e.Profile.Stacks = append(e.Profile.Stacks, event.Stack{Bytes: 50 - i, Comm: screentest.Hostile, Frames: slices.Repeat([]string{"some.long.function.name"}, 64)})
	}
	original, err := json.Marshal(e)
	if err != nil {
		t.Fatal(err)
	}
	list := newRequest(e, original, nil).ResourceLogs[0].ScopeLogs[0].LogRecords[0].Attributes
	stacks := valueOf(list, "oomwhy.profile.stacks").String
	screentest.Safe(t, stacks, 0)
	if len(stacks) > maxStacks || !strings.Contains(stacks, " 50\n") || valueOf(list, "log.record.original").String != "" {
		t.Errorf("the stacks take %d bytes, in %.500v", len(stacks), list)
	}
}
