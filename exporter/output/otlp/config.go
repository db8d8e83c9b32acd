package otlp

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode"

	"github.com/oomwhy/oomwhy/exporter/output"
)

// The variables, as the OpenTelemetry SDKs name them.
const (
	endpointVariable        = "OTEL_EXPORTER_OTLP_ENDPOINT"
	logsEndpointVariable    = "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"
	headersVariable         = "OTEL_EXPORTER_OTLP_HEADERS"
	logsHeadersVariable     = "OTEL_EXPORTER_OTLP_LOGS_HEADERS"
	protocolVariable        = "OTEL_EXPORTER_OTLP_PROTOCOL"
	logsProtocolVariable    = "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL"
	certificateVariable     = "OTEL_EXPORTER_OTLP_CERTIFICATE"
	logsCertificateVariable = "OTEL_EXPORTER_OTLP_LOGS_CERTIFICATE"
	serviceVariable         = "OTEL_SERVICE_NAME"
	resourceVariable        = "OTEL_RESOURCE_ATTRIBUTES"
)

const logsPath = "/v1/logs"

// ErrEndpoint marks an error about the endpoint that Configure was given, rather than a variable.
var ErrEndpoint = errors.New("not an OTLP/HTTP endpoint")

// Config says where logs go.
type Config struct {
	// URL is whole, with its path.
	URL      *url.URL
	Header   http.Header
	Protocol Protocol
	// Authorities, unless nil, replace the system's. AuthoritiesFrom is the variable that named them.
	Authorities     *x509.CertPool
	AuthoritiesFrom string
	// Resource has the attributes that the operator adds to every resource.
	Resource map[string]string
}

// Configure reads the environment. An endpoint that is not nil and a protocol that is not empty
// replace those there. The result is nil if the endpoint is empty. No error quotes a value.
func Configure(endpoint *string, protocol Protocol, getenv func(string) string) (*Config, error) {
	lookup := func(name string) string { return output.Unquote(getenv(name)) }
	either := func(forLogs, general string) string {
		if lookup(forLogs) != "" {
			return forLogs
		}
		return general
	}
	target, err := logsURL(endpoint, lookup)
	if target == nil {
		return nil, err
	}
	config := &Config{URL: target}
	variable := either(logsHeadersVariable, headersVariable)
	if config.Header, err = parseHeader(lookup(variable)); err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	if variable = either(logsProtocolVariable, protocolVariable); protocol == "" {
		if protocol, err = ParseProtocol(lookup(variable)); err != nil {
			return nil, fmt.Errorf("%s: %w", variable, err)
		}
	}
	config.Protocol = cmp.Or(protocol, Protobuf)
	if variable = either(logsCertificateVariable, certificateVariable); lookup(variable) != "" && target.Scheme == "https" {
		config.AuthoritiesFrom = variable
		if config.Authorities, err = readAuthorities(lookup(variable)); err != nil {
			return nil, fmt.Errorf("%s: %w", variable, err)
		}
	}
	if config.Resource, err = parsePairs(lookup(resourceVariable)); err != nil {
		return nil, fmt.Errorf("%s: %w", resourceVariable, err)
	}
	if name := lookup(serviceVariable); name != "" {
		config.Resource["service.name"] = name
	}
	return config, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	const fix = "give the path of a file that holds the authority's certificate in PEM"
	// Reading a pipe or a device might never end.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file: " + fix)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file: %w; %s", errors.Unwrap(err), fix)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, errors.New("the file has no BEGIN CERTIFICATE block that can be read: " + fix)
	}
	return pool, nil
}

func logsURL(endpoint *string, lookup func(string) string) (*url.URL, error) {
	text, about, parse := lookup(endpointVariable), errors.New(endpointVariable), belowBase
	switch {
	case endpoint != nil:
		text, about = *endpoint, ErrEndpoint
	case lookup(logsEndpointVariable) != "":
		text, about, parse = lookup(logsEndpointVariable), errors.New(logsEndpointVariable), output.ParseURL
	}
	if text == "" {
		return nil, nil
	}
	target, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", about, err)
	}
	return target, nil
}

// belowBase adds the path for logs to a base URL, unless it is there already.
func belowBase(text string) (*url.URL, error) {
	base, err := output.ParseURL(text)
	if err != nil {
		return nil, err
	}
	path := strings.TrimSuffix(strings.TrimRight(base.EscapedPath(), "/"), logsPath)
	if strings.HasSuffix(path, "/v1/traces") || strings.HasSuffix(path, "/v1/metrics") {
		return nil, errors.New("the URL is for traces or metrics: give the base, such as http://collector:4318")
	}
	base.RawPath = path + logsPath
	base.Path, err = url.PathUnescape(base.RawPath)
	return base, err
}

func parseHeader(list string) (http.Header, error) {
	pairs, err := parsePairs(list)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for name, value := range pairs {
		if strings.ContainsFunc(name, notInToken) {
			return nil, errors.New("a header's name has a space, a colon or the like: write name=value, such as Authorization=Bearer%20TOKEN")
		}
		header.Set(name, value)
	}
	return header, nil
}

// notInToken reports whether HTTP forbids r in a header's name.
func notInToken(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// parsePairs reads "name=value,name=value", where values are percent-encoded.
func parsePairs(list string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, entry := range strings.Split(list, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, encoded, found := strings.Cut(entry, "=")
		name = strings.TrimSpace(name)
		// This keeps a plus sign, which tokens in base64 have.
		value, err := url.PathUnescape(output.Unquote(encoded))
		value = strings.TrimSpace(value)
		switch {
		case !found || name == "":
			return nil, fmt.Errorf("entry %d is not name=value: put commas between entries, and write %%2C for one in a value", i+1)
		case err != nil:
			return nil, fmt.Errorf("entry %d has a %% without two hex digits: write %%25 for a percent sign", i+1)
		case strings.ContainsFunc(value, unicode.IsControl):
			return nil, fmt.Errorf("entry %d has a line break or another control character: put commas between entries", i+1)
		}
		pairs[name] = value
	}
	return pairs, nil
}
