package otlp

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// The module testenv/otlpdecode has the OpenTelemetry Collector's library read these golden files.
func TestEveryKindOfEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out, binary strings.Builder
		odd := screentest.Leak()
		odd.Time, odd.Workload.Image, odd.Memory.RequestBytes = time.Time{}, "caf\xc3\xa9\xff\xfe", new(uint64(0))
		odd.Workload.Owner, odd.Workload.OwnerKind = "api", "Rollout"
		for _, e := range append(screentest.EveryKind(), odd) {
			r := newRequest(e, []byte(`{"seq":1}`), nil)
			r.ResourceLogs[0].ScopeLogs[0].Scope.Version = "v1.2.3"
			if err := errors.Join(json.NewEncoder(&out).Encode(r), json.NewEncoder(&binary).Encode(r.protobuf())); err != nil {
				t.Fatal(err)
			}
		}
		screentest.Golden(t, "protobuf", binary.String())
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
	for key, want := range map[string]string{"oomwhy.request_bytes": `{"intValue":"0"}`, "oomwhy.usage_bytes": "{}", "oomwhy.limit_bytes": "{}"} {
		if got, _ := json.Marshal(valueOf(list, key)); string(got) != want {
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
