package otlp

import (
	"errors"
	"maps"
	"strings"
	"testing"
)

type environment map[string]string

func (e environment) get(name string) string { return e[name] }

func TestWhereLogsGo(t *testing.T) {
	both := environment{endpointVariable: "http://base", logsEndpointVariable: "http://own/path"}
	for _, test := range []struct {
		flag *string
		env  environment
		want string
	}{
		{nil, nil, ""},
		{new(""), both, ""},
		{nil, environment{headersVariable: "broken"}, ""},
		{new("http://c:4318"), both, "http://c:4318/v1/logs"},
		{new(" https://c/otlp/ "), nil, "https://c/otlp/v1/logs"},
		{new("https://c/v1/logs/"), nil, "https://c/v1/logs"},
		{new("https://c/a%2Fb?k=v"), nil, "https://c/a%2Fb/v1/logs?k=v"},
		{nil, environment{endpointVariable: "\"http://[::1]:4318\"\r\n"}, "http://[::1]:4318/v1/logs"},
		{nil, both, "http://own/path"},
	} {
		config, err := Configure(test.flag, "", test.env.get)
		got := ""
		if config != nil {
			got = config.URL.String()
		}
		if err != nil || got != test.want {
			t.Errorf("got %q and %v, want %q", got, err, test.want)
		}
	}
}

func TestHeadersAndResourceAttributes(t *testing.T) {
	env := environment{headersVariable: "authorization=Basic%20YQ+b==, X-Scope = a b ,\n", resourceVariable: "k8s.cluster.name=eu%2C1"}
	config, err := Configure(new("http://c"), "", env.get)
	if err != nil || len(config.Header) != 2 || config.Header.Get("Authorization") != "Basic YQ+b==" || config.Header.Get("X-Scope") != "a b" ||
		!maps.Equal(config.Resource, map[string]string{"k8s.cluster.name": "eu,1"}) {
		t.Errorf("got %+v, %v", config, err)
	}
	env[logsHeadersVariable] = "a=b"
	config, err = Configure(new("http://c"), "", env.get)
	if err != nil || len(config.Header) != 1 || config.Header.Get("A") != "b" {
		t.Errorf("the variable for logs gives %+v, %v", config, err)
	}
}

func TestABadSettingIsNamedAndNotQuoted(t *testing.T) {
	const secret = "s3cr3t"
	for _, test := range [][3]string{
		{endpointVariable, secret + ":4317", "must start with https://"},
		{endpointVariable, "http://" + secret + "/v1/traces", "give the base"},
		{logsEndpointVariable, secret, "must start with https://"},
		{headersVariable, "Authorization: Bearer " + secret, "entry 1 is not name=value"},
		{headersVariable, "Authorization: Basic " + secret + "==", "write name=value"},
		{headersVariable, "a=b,c=" + secret + "%", "entry 2 has a %"},
		{headersVariable, "a=" + secret + "\nb=c", "line break"},
		{resourceVariable, "=" + secret, "not name=value"},
		{protocolVariable, secret, "http/protobuf or http/json"},
		{logsProtocolVariable, "grpc", "give --otlp.protocol=http/protobuf"},
		{certificateVariable, "/" + secret, "no such file"},
		{certificateVariable, t.TempDir(), "not a regular file"},
		{logsCertificateVariable, "config_test.go", "no BEGIN CERTIFICATE"},
	} {
		env := environment{endpointVariable: "https://c"}
		env[test[0]] = test[1]
		_, err := Configure(nil, "", env.get)
		if err == nil || errors.Is(err, ErrEndpoint) || !strings.HasPrefix(err.Error(), test[0]+": ") ||
			!strings.Contains(err.Error(), test[2]) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gives %v", test, err)
		}
	}
}

func TestWhichProtocol(t *testing.T) {
	for _, test := range []struct {
		flag Protocol
		env  environment
		want Protocol
	}{
		{"", nil, Protobuf},
		{"", environment{protocolVariable: "\"HTTP/JSON\"\r\n"}, JSON},
		{"", environment{protocolVariable: "grpc", logsProtocolVariable: "http/json"}, JSON},
		{"", environment{"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc", protocolVariable: " "}, Protobuf},
		{Protobuf, environment{logsProtocolVariable: "grpc"}, Protobuf},
	} {
		if config, err := Configure(new("http://c"), test.flag, test.env.get); err != nil || config.Protocol != test.want {
			t.Errorf("%+v gives %+v, %v", test, config, err)
		}
	}
}

func TestTheServicesOwnVariableWins(t *testing.T) {
	for name, want := range map[string]string{"": "listed", "a=b%": "a=b%"} {
		config, err := Configure(new("http://c"), "", environment{resourceVariable: "service.name=listed", serviceVariable: name}.get)
		if err != nil || config.Resource["service.name"] != want {
			t.Errorf("%q gives %+v, %v", name, config, err)
		}
	}
}

func TestPlainHTTPNeedsNoCertificate(t *testing.T) {
	if config, err := Configure(new("http://c"), "", environment{certificateVariable: "/nope"}.get); err != nil || config.Authorities != nil {
		t.Errorf("got %+v, %v", config, err)
	}
}
