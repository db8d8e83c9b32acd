package otlp

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/exporter/output"
)

// Protocol is how a request is encoded, by the name that the OpenTelemetry SDKs give it.
type Protocol string

// The protocols.
const (
	Protobuf Protocol = "http/protobuf"
	JSON     Protocol = "http/json"
)

// Protocols lists them, with the default first.
var Protocols = []Protocol{Protobuf, JSON}

const protobufType = "application/x-protobuf"

// ParseProtocol ignores case, as the SDKs do. It returns "" for an empty text.
func ParseProtocol(text string) (Protocol, error) {
	switch protocol := Protocol(strings.ToLower(output.Unquote(text))); {
	case protocol == "" || slices.Contains(Protocols, protocol):
		return protocol, nil
	case protocol == "grpc":
		return "", errors.New("oomwhy does not send gRPC: give --otlp.protocol=http/protobuf and the receiver's port for HTTP, which is usually 4318")
	}
	return "", errors.New("the protocol must be http/protobuf or http/json")
}

func (p Protocol) contentType() string {
	if p == JSON {
		return "application/json"
	}
	return protobufType
}

func (p Protocol) encode(r request) ([]byte, error) {
	if p == JSON {
		return json.Marshal(r)
	}
	return r.protobuf(), nil
}

// tryTheOther is the fix for a receiver that does not take p.
func (p Protocol) tryTheOther() string {
	other := JSON
	if p == JSON {
		other = Protobuf
	}
	return "try --otlp.protocol=" + string(other)
}
