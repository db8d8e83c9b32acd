package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/plog"
)

// readSamples returns a request for each kind of event, and the exporter's own test keeps them true.
func readSamples(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../exporter/output/otlp/testdata/" + name + ".golden")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheCollectorUnderstandsEveryKindOfEvent(t *testing.T) {
	var out strings.Builder
	if err := convert(strings.NewReader(readSamples(t, "requests")), &out); err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"oom_kill", "userspace_kill", "eviction", "pressure", "warning", "profile", "gap"} {
		if !strings.Contains(out.String(), `"event_name":"oomwhy.`+kind+`"`) {
			t.Errorf("no %s among the records:\n%s", kind, &out)
		}
	}
}

func TestAMisspeltFieldIsNotPassedOver(t *testing.T) {
	misspelt := strings.Replace(readSamples(t, "requests"), `"severityText"`, `"severity"`, 1)
	if err := convert(strings.NewReader(misspelt), io.Discard); err == nil {
		t.Error("no error")
	}
}

// understood gives all that the Collector took from each request.
func understood(t *testing.T, name string) (all [][]byte) {
	t.Helper()
	for bodies := json.NewDecoder(strings.NewReader(readSamples(t, name))); bodies.More(); {
		var body json.RawMessage
		if err := bodies.Decode(&body); err != nil {
			t.Fatal(err)
		}
		logs, err := decode(body)
		if err != nil {
			t.Fatal(err)
		}
		again, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, again)
	}
	return all
}

func TestProtobufSaysAllThatJSONSays(t *testing.T) {
	fromJSON, fromProtobuf := understood(t, "requests"), understood(t, "protobuf")
	if len(fromJSON) == 0 || len(fromProtobuf) != len(fromJSON) {
		t.Fatalf("there are %d requests in JSON and %d in protobuf", len(fromJSON), len(fromProtobuf))
	}
	for i, want := range fromJSON {
		if !bytes.Equal(fromProtobuf[i], want) {
			t.Errorf("request %d is\n%q\nwant\n%q", i, fromProtobuf[i], want)
		}
	}
}
