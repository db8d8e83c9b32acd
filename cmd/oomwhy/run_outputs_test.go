package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/daemon"
)

// parseOutputs takes the flags as far as the configuration, and connects to nothing.
func parseOutputs(t *testing.T, endpointVariable string, args ...string) (daemon.Receivers, error) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpointVariable)
	t.Setenv("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "")
	f, cmd := &runFlags{}, &cobra.Command{}
	f.registerOutputs(cmd)
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	err := f.completeOutputs()
	return f.Receivers, err
}

func TestBadOutputFlagsAreRefusedWithoutTheirSecret(t *testing.T) {
	for args, fix := range map[string]string{
		"--webhook.url=example.com/s3cr3t":                      "--webhook.url: the URL must start with https://",
		"--webhook.url=https://a/s3cr3t --webhook.url-file=/a":  "keep one",
		"--webhook.url-file=https://a/s3cr3t":                   "use --webhook.url",
		"--webhook.url-file=/nope":                              "--webhook.url-file: cannot read /nope",
		"--webhook.url=https://a/s3cr3t --webhook.format=teams": "json or slack",
		"--webhook.format=slack":                                "nowhere to send",
		"--webhook.url=https://hooks.slack.com/services/s3cr3t": "add --webhook.format=slack",
		"--otlp.protocol=protobuf":                              "--otlp.protocol: the protocol must be http/protobuf or http/json",
		"--webhook.url=https://chat.googleapis.com/v1/s3cr3t":   "add --webhook.format=slack",
		"--otlp.protocol=grpc":                                  "usually 4318",
		"--otlp.endpoint=s3cr3t:4318":                           "--otlp.endpoint: not an OTLP/HTTP endpoint: the URL must start",
	} {
		_, err := parseOutputs(t, "", strings.Fields(args)...)
		if err == nil || !strings.Contains(err.Error(), fix) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s gives %v, want %q", args, err, fix)
		}
	}
}

func TestOutputsAreOffUntilNamed(t *testing.T) {
	if r, err := parseOutputs(t, ""); err != nil || r != (daemon.Receivers{WebhookFormat: daemon.WebhookJSON}) {
		t.Errorf("got %+v, %v", r, err)
	}
	file := t.TempDir() + "/url"
	if err := os.WriteFile(file, []byte("https://hooks.slack.com/services/a\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := parseOutputs(t, "http://collector:4318", "--webhook.url-file", file, "--webhook.format=slack")
	if err != nil || r.Webhook().File != file || r.WebhookFormat != daemon.WebhookSlack || r.OTLP.URL.String() != "http://collector:4318/v1/logs" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAnotherProgramsEndpointCanBeIgnored(t *testing.T) {
	if _, err := parseOutputs(t, "collector:4317"); err == nil || !strings.Contains(err.Error(), "add --otlp.endpoint=") {
		t.Errorf("got %v", err)
	}
	if r, err := parseOutputs(t, "collector:4317", "--otlp.endpoint="); err != nil || r.OTLP != nil {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestTheProtocolsFlagWinsOverItsVariable(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "")
	for _, test := range [][3]string{{"", "", "http/protobuf"}, {"http/json", "", "http/json"}, {"grpc", "--otlp.protocol=http/json", "http/json"}} {
		t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", test[0])
		if r, err := parseOutputs(t, "http://collector:4318", strings.Fields(test[1])...); err != nil || string(r.OTLP.Protocol) != test[2] {
			t.Errorf("%q gives %+v, %v", test, r.OTLP, err)
		}
	}
}
