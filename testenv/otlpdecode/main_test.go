package main

import (
	"io"
	"os"
	"strings"
	"testing"
)

// samples has a request for each kind of event, and the exporter's own test keeps it true.
const samples = "../../exporter/output/otlp/testdata/requests.golden"

func readSamples(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(samples)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheCollectorUnderstandsEveryKindOfEvent(t *testing.T) {
	var out strings.Builder
	if err := convert(strings.NewReader(readSamples(t)), &out); err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"oom_kill", "userspace_kill", "eviction", "pressure", "warning", "profile", "gap"} {
		if !strings.Contains(out.String(), `"event_name":"oomwhy.`+kind+`"`) {
			t.Errorf("no %s among the records:\n%s", kind, &out)
		}
	}
}

func TestAMisspeltFieldIsNotPassedOver(t *testing.T) {
	misspelt := strings.Replace(readSamples(t), `"severityText"`, `"severity"`, 1)
	if err := convert(strings.NewReader(misspelt), io.Discard); err == nil {
		t.Error("no error")
	}
}
