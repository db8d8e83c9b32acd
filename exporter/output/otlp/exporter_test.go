package otlp

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestOnlyARefusalOfTheRecordIsFinal(t *testing.T) {
	ok := func(body string) output.Reply { return output.Reply{Status: 200, Body: []byte(body)} }
	binary := func(body string) output.Reply {
		return output.Reply{Status: 200, Header: http.Header{"Content-Type": {"application/x-protobuf"}}, Body: []byte(body)}
	}
	page := output.Reply{Status: 200, Header: http.Header{"Content-Type": {"text/html; charset=utf-8"}}, Body: []byte("<html>")}
	for want, replies := range map[string][]output.Reply{
		"taken": {
			ok(""), ok("{}"), ok("OK"), {Status: 204}, ok(`{"partialSuccess":{}}`),
			ok(`{"partialSuccess":{"rejectedLogRecords":"0","errorMessage":"a warning"}}`),
			binary(""), binary("\n\x00"), binary("\n\x04\x12\x02\x08\x01"), binary("\n\x02\x08"), binary("\x08\x01"), ok("\n\x02\x08\x01"),
		},
		"again":   {{Status: 408}, {Status: 429}, {Status: 500}, {Status: 502}, {Status: 503}, {Status: 504}},
		"blocked": {{Status: 307}, {Status: 401}, {Status: 415}, page},
		"refused": {
			{Status: 400}, {Status: 413},
			ok(`{"partialSuccess":{"rejectedLogRecords":"1"}}`), ok(`{"partialSuccess":{"rejectedLogRecords":1}}`),
			// These reject one record with the message "old", in either order of the fields.
			binary("\n\x07\x08\x01\x12\x03old"), binary("\n\x07\x12\x03old\x08\x01"),
		},
	} {
		for _, reply := range replies {
			err := Protobuf.judge(reply)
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
	config, err := Configure(&server.URL, JSON, environment{headersVariable: "x-tenant=shop"}.get)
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
	config, err := Configure(&server.URL, JSON, environment{}.get)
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

// firstOutcome sends a kill, and returns nil once it is taken or the first reason why it is not.
func firstOutcome(t *testing.T, config *Config) error {
	t.Helper()
	exporter := NewExporter(*config, func(e *event.Event) ([]byte, error) { return json.Marshal(e) }, zerolog.Nop())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for ctx.Err() == nil && exporter.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	_ = exporter.Deliver(ctx, screentest.Leak())
	if exporter.Drops() != 0 {
		t.Errorf("the kill was dropped: %v", exporter.Err())
	}
	return exporter.Err()
}

func TestAReceiverOfOneProtocolBlocksTheOtherAndNamesTheFlag(t *testing.T) {
	for _, test := range []struct {
		takes       Protocol
		contentType string
		refusal     int
	}{
		// VictoriaLogs answers JSON with a 400.
		{Protobuf, "application/x-protobuf", http.StatusBadRequest},
		{JSON, "application/json", http.StatusUnsupportedMediaType},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); r.Header.Get("Content-Type") != test.contentType || json.Valid(body) != (test.takes == JSON) {
				w.WriteHeader(test.refusal)
			}
		}))
		defer server.Close()
		for _, protocol := range Protocols {
			config, err := Configure(&server.URL, protocol, environment{headersVariable: "Content-Type=text/plain"}.get)
			if err != nil {
				t.Fatal(err)
			}
			err = firstOutcome(t, config)
			if (err == nil) != (protocol == test.takes) || err != nil && !strings.Contains(err.Error(), "try --otlp.protocol="+string(test.takes)) {
				t.Errorf("%s to a receiver of %s gives %v", protocol, test.takes, err)
			}
		}
	}
}

func TestTheCertificateVariableNamesTheAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	file := t.TempDir() + "/ca.pem"
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := Configure(&server.URL, "", environment{certificateVariable: file}.get)
	if err != nil {
		t.Fatal(err)
	}
	if err := firstOutcome(t, config); err != nil {
		t.Error(err)
	}
	config.Authorities = x509.NewCertPool()
	if err := firstOutcome(t, config); err == nil || !strings.Contains(err.Error(), "no authority in "+certificateVariable) {
		t.Errorf("other authorities give %v", err)
	}
}
