package saved

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func marshal(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func TestEventsAsLogStoresGiveThemBack(t *testing.T) {
	want := screentest.Events()
	for i, e := range want {
		e.Schema, e.StreamID, e.Seq = event.Schema, "s", uint64(i+1)
	}
	const stamp = "2026-03-04T09:00:00.1Z "
	docker := func(text string) string { return `{"log":` + marshal(text) + `,"stream":"stdout"}` }
	texts := map[string]string{"an array": marshal(want), "a search's answer": marshal(map[string]any{"hits": map[string]any{"hits": want}})}
	for name, wrap := range map[string]func(line string) string{
		"plain":        func(line string) string { return line },
		"twice":        func(line string) string { return line + "\n" + line },
		"kubectl logs": func(line string) string { return "[pod/oomwhy-x/oomwhy] " + stamp + line },
		"journalctl":   func(line string) string { return "Mar  4 09:00:00 web oomwhy[7]: " + line },
		"Docker":       func(line string) string { return docker(line + "\n") },
		"Docker, cut":  func(line string) string { return docker(line[:60]) + "\n" + docker(line[60:]+"\n") },
		"CRI, cut": func(line string) string {
			return stamp + "stdout P " + line[:60] + "\n" + stamp + "stderr F ready\n" + stamp + "stdout F " + line[60:]
		},
		"Loki":   func(line string) string { return stamp + `{app="oomwhy"} ` + line },
		"logfmt": func(line string) string { return "level=info line=" + strconv.Quote(line) },
		"CSV":    func(line string) string { return `web,"` + strings.ReplaceAll(line, `"`, `""`) + `",7` },
		"jq": func(line string) string {
			indented, _ := json.MarshalIndent(json.RawMessage(line), "", "  ")
			return string(indented)
		},
	} {
		for _, e := range want {
			texts[name] += wrap(marshal(e)) + "\n" + `{"level":"info","stream_id":"s","message":"ready"}` + "\nanother line\n"
		}
	}
	for name, text := range texts {
		got, summary := read(t, text)
		if diff := cmp.Diff(marshal(want), marshal(got)); diff != "" || summary.Notices() != nil {
			t.Errorf("%s: %q (-want +got):\n%s", name, summary.Notices(), diff)
		}
	}
}

func TestEventsOfALogFitTheSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../../docs/event.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	log := rewrite(captured(t, "newest-v2", "own", "limited-sysrq"), syslog) + "Kernel panic - not syncing: Out of memory: compulsory panic_on_oom is enabled"
	events, _ := read(t, log)
	for _, e := range events {
		value, _ := jsonschema.UnmarshalJSON(strings.NewReader(marshal(e)))
		if err := schema.Validate(value); err != nil {
			t.Errorf("%v\nin %s", err, marshal(e))
		}
	}
	if len(events) != 19 || events[18].Kind != event.KindOOMPanic {
		t.Errorf("got %q", gist(events))
	}
}

func TestDamagedEventsAreCounted(t *testing.T) {
	const good = `{"schema":1,"stream_id":"s","seq":1,"kind":"gap"}`
	events, summary := read(t, strings.Join([]string{
		good[:35], strings.Replace(good, "1", "2", 1), strings.Replace(good, `"seq":1`, `"seq":"x"`, 1), good[:35] + good, "{", `"schema": 1,`,
	}, "\n"))
	if len(events) != 1 || summary.Damaged != 5 {
		t.Errorf("got %d events and %+v", len(events), summary)
	}
}

func TestTheDaemonsEventReplacesTheKernelsReportOfTheSameKill(t *testing.T) {
	own := func(pid int) string {
		victims := []event.Victim{{Process: event.Process{PID: pid, Comm: "hog"}}}
		return marshal(event.Event{Schema: 1, StreamID: "s", Seq: 41, Kind: event.KindOOMKill, Victims: victims}) + "\n"
	}
	for text, want := range map[string]int{killed + "\n" + own(7): 1, own(7) + killed: 1, killed + "\n" + own(8): 2} {
		if events, _ := read(t, text); len(events) != want || events[want-1].Seq != 41 {
			t.Errorf("%s\ngave %s", text, marshal(events))
		}
	}
}
