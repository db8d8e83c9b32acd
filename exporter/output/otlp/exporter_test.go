package otlp

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestOnlyARefusalOfTheRecordIsFinal(t *testing.T) {
	ok := func(body string) output.Reply { return output.Reply{Status: 200, Body: []byte(body)} }
	page := output.Reply{Status: 200, Header: http.Header{"Content-Type": {"text/html; charset=utf-8"}}, Body: []byte("<html>")}
	for want, replies := range map[string][]output.Reply{
		"taken": {
			ok(""), ok("{}"), ok("OK"), {Status: 204}, ok(`{"partialSuccess":{}}`),
			ok(`{"partialSuccess":{"rejectedLogRecords":"0","errorMessage":"a warning"}}`),
		},
		"again":   {{Status: 408}, {Status: 429}, {Status: 500}, {Status: 502}, {Status: 503}, {Status: 504}},
		"blocked": {{Status: 307}, {Status: 401}, {Status: 415}, page},
		"refused": {
			{Status: 400}, {Status: 413},
			ok(`{"partialSuccess":{"rejectedLogRecords":"1"}}`), ok(`{"partialSuccess":{"rejectedLogRecords":1}}`),
		},
	} {
		for _, reply := range replies {
			err := judge(reply)
			_, refused := errors.AsType[output.Refusal](err)
			_, blocked := errors.AsType[output.Misconfiguration](err)
			if (err == nil) != (want == "taken") || blocked != (want == "blocked") || refused != (want == "refused") {
				t.Errorf("%d %s gives %v, want it %s", reply.Status, reply.Body, err, want)
			}
		}
	}
}

func TestAnEventIsPostedWithTheHeadersAndItsOwnJSON(t *testing.T) {
	got := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- r.URL.Path + " " + r.Header.Get("X-Tenant") + " " + string(body)
	}))
	defer server.Close()
	config, err := Configure(&server.URL, environment{headersVariable: "x-tenant=shop"}.get)
	if err != nil {
		t.Fatal(err)
	}
	exporter := NewExporter(*config, func(e *event.Event) ([]byte, error) { return json.Marshal(e) }, zerolog.Nop())
	if err := exporter.Deliver(t.Context(), screentest.Leak()); err != nil {
		t.Fatal(err)
	}
	if request := <-got; !strings.HasPrefix(request, `/v1/logs shop {"resourceLogs"`) || !strings.Contains(request, `\"stream_id\":\"s\",\"seq\":1,`) {
		t.Errorf("got %s", request)
	}
}

func TestARefusedRecordLeavesANoteWithoutItsNamesOrItsAge(t *testing.T) {
	taken := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "api-0") || strings.Contains(string(body), `"timeUnixNano"`) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		taken <- string(body)
	}))
	defer server.Close()
	config, err := Configure(&server.URL, environment{}.get)
	if err != nil {
		t.Fatal(err)
	}
	exporter := NewExporter(*config, func(e *event.Event) ([]byte, error) { return json.Marshal(e) }, zerolog.Nop())
	if err := exporter.Deliver(t.Context(), screentest.Leak()); err != nil || len(taken) != 1 || exporter.Drops() != 1 {
		t.Fatalf("%v, with %d records taken and %d drops", err, len(taken), exporter.Drops())
	}
	if note := <-taken; !strings.Contains(note, "oomwhy.refused") || !strings.Contains(note, "refused event 1 (oom_kill). On the node: oomwhy explain 1") {
		t.Errorf("got %s", note)
	}
}
