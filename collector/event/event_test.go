package event

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
)

func TestFormatBytes(t *testing.T) {
	for n, want := range map[uint64]string{
		0: "0 B", 1023: "1023 B", 1024: "1 KiB", 1536: "1.5 KiB", 10<<10 - 1: "10 KiB", 10<<10 + 700: "11 KiB",
		1023 << 10: "1023 KiB", 1<<20 - 1: "1 MiB", 429916160: "410 MiB", 1<<30 - 4096: "1 GiB", 3 << 29: "1.5 GiB",
		1 << 40: "1 TiB", 1 << 50: "1 PiB", math.MaxUint64: "16 EiB",
	} {
		if got := FormatBytes(n); got != want {
			t.Errorf("FormatBytes(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestLabelsAndDisplayName(t *testing.T) {
	const short = "0123456789ab"
	id := short + strings.Repeat("c", 52)
	for _, test := range []struct {
		workload Workload
		labels   Labels
		display  string
	}{
		{Workload{Namespace: "shop", Pod: "api-0", Name: "app", ContainerID: id}, Labels{"shop/api-0/app", "shop", "api-0", "app"}, "shop/api-0/app"},
		{Workload{Namespace: "shop", Pod: "api-0", ContainerID: id}, Labels{"shop/api-0/" + id, "shop", "api-0", ""}, "shop/api-0/" + short},
		{Workload{Namespace: "shop", Pod: "api-0"}, Labels{"shop/api-0", "shop", "api-0", ""}, "shop/api-0"},
		{Workload{Name: "web", Unit: "web.service", ContainerID: id}, Labels{Workload: "web", Container: "web"}, "web"},
		{Workload{Unit: "web.service", Job: "7"}, Labels{Workload: "web.service"}, "web.service"},
		{Workload{Job: "7", ContainerID: id}, Labels{Workload: "7"}, "job 7"},
		{Workload{Job: "7z"}, Labels{Workload: "7z"}, "7z"},
		{Workload{ContainerID: id}, Labels{Workload: id}, short},
		{Workload{ContainerID: "a-name-and-not-a-digest"}, Labels{Workload: "a-name-and-not-a-digest"}, "a-name-and-not-a-digest"},
		{Workload{Unit: "session-4.scope", Series: "session-*.scope"}, Labels{Workload: "session-*.scope"}, "session-4.scope"},
		{Workload{ContainerID: id, Unit: "inner.service", Series: id}, Labels{Workload: id}, short},
		{Workload{}, Labels{Workload: "/a/b"}, "/a/b"},
	} {
		w := test.workload
		w.Cgroup = "/a/b"
		if labels, display := w.Labels(), w.DisplayName(); labels != test.labels || display != test.display {
			t.Errorf("%+v:\n got %+v, %q\nwant %+v, %q", w, labels, display, test.labels, test.display)
		}
	}
}

func TestUnknownIsLeftOutAndZeroIsNot(t *testing.T) {
	zero := new(uint64)
	for _, test := range []struct {
		value any
		want  string
	}{
		{
			Event{Schema: Schema, StreamID: "s", Seq: 1, Time: time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC), Kind: KindGap, Gap: &Gap{Cause: GapJournal}},
			`{"schema":1,"stream_id":"s","seq":1,"time":"2026-01-02T03:04:05.678Z","kind":"gap","gap":{"cause":"journal"}}`,
		},
		{Memory{}, `{}`},
		{
			Memory{UsageBytes: zero, Request: Request{RequestBytes: zero, RequestSource: RequestFromQoS}, Split: Split{FileBytes: zero}},
			`{"usage_bytes":0,"request_bytes":0,"request_source":"qos","file_bytes":0}`,
		},
		{Victim{}, `{}`},
		{Victim{Main: new(false), UID: new(uint32), RSSBytes: zero, OOMScoreAdj: new(0)}, `{"main":false,"uid":0,"rss_bytes":0,"oom_score_adj":0}`},
		{WorkloadStatus{Workload: Workload{Cgroup: "/a"}}, `{"workload":{"cgroup":"/a"},"oom_events":0}`},
		{PressureStatus{Levels: &Levels{}, Source: FromEventfd}, `{"low":0,"medium":0,"critical":0,"source":"eventfd"}`},
		{PressureStatus{Source: FromEventfd, Error: "failed"}, `{"source":"eventfd","error":"failed"}`},
		{Pressure{State: Stuck, Phase: PhaseStart, Message: "m", Seconds: 4}, `{"state":"stuck","phase":"start","message":"m","seconds":4}`},
		{SourceStatus{Signal: SignalOOMKill, Source: SourceEBPF}, `{"signal":"oom_kill","source":"ebpf","up":false}`},
	} {
		if got, err := json.Marshal(test.value); err != nil || string(got) != test.want {
			t.Errorf("%T: %v\n got %s\nwant %s", test.value, err, got, test.want)
		}
	}
}
