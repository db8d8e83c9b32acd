package pick

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
)

func TestTheNamesInARequestDoNotChange(t *testing.T) {
	got, err := ParseRequest(`{"kinds":["oom_kill"],"reasons":["unknown"],"namespaces":["shop"],"workloads":["api"],
		"since":"1970-01-01T00:00:01Z","until":"1970-01-01T00:00:02Z",
		"after":{"stream_id":"s","seq":3},"last":0,"follow":true,"history":true,"latest":true,"explain":4}`)
	want := Request{
		Filter: Filter{
			Kinds: []event.Kind{event.KindOOMKill}, Reasons: []event.Reason{"unknown"}, Namespaces: []string{"shop"}, Workloads: []string{"api"},
			Since: time.Unix(1, 0), Until: time.Unix(2, 0),
		},
		After: Cursor{"s", 3}, Last: new(0), Follow: true, History: true, Latest: true, Explain: 4,
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	if _, err := ParseRequest(`{"images":["api"]}`); err == nil || !strings.Contains(err.Error(), "does not understand") {
		t.Errorf("a filter that the node would ignore gives %v", err)
	}
}

func TestALongHistoryArrivesWhole(t *testing.T) {
	want := []*history.Series{{Description: history.Description{Workload: event.Workload{Cgroup: "/a"}}}, {Description: history.Description{CeilingBytes: 1}}}
	for i := range 2*pointsInLine + 1 {
		want[0].Points = append(want[0].Points, history.Point{Start: int64(i), Seconds: 2, Watched: 3, Low: 4, Mean: 5, Peak: 1<<32 - 1, Cache: 7, Flags: history.Ended})
	}
	var wire bytes.Buffer
	for _, series := range want {
		if err := NewReplyWriter(&wire).Series(series); err != nil {
			t.Fatal(err)
		}
	}
	if !strings.Contains(wire.String(), `{"points":[[0,2,3,4,5,4294967295,7,16],`) {
		t.Errorf("the order of a point's figures has changed: %.200s", &wire)
	}
	var got []*history.Series
	for text := range bytes.Lines(wire.Bytes()) {
		var line ReplyLine
		if err := json.Unmarshal(text, &line); err != nil {
			t.Fatal(err)
		}
		got = line.AddTo(got)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
