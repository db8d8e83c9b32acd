// Package otlp sends events as OpenTelemetry logs, in OTLP over HTTP.
package otlp

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
)

// grpcPort is only a reason for a hint, since some services take HTTP there too.
const grpcPort = "4317"

// Exporter is a follower's output. Each request has one record, so a refusal drops no other.
type Exporter struct {
	*output.Receiver
	config Config
	encode func(*event.Event) ([]byte, error)
}

// NewExporter returns an Exporter that gets an event's own JSON from encode.
func NewExporter(config Config, encode func(*event.Event) ([]byte, error), log zerolog.Logger) *Exporter {
	options := output.ReceiverOptions{
		Address: output.Address{URL: config.URL.String()}, Judge: config.Protocol.judge, Log: log,
		ContentType: config.Protocol.contentType(), FormatFix: config.Protocol.tryTheOther(),
		Authorities: config.Authorities, AuthoritiesFrom: config.AuthoritiesFrom,
	}
	if config.URL.Port() == grpcPort {
		options.Hint = "port 4317 is usually OTLP over gRPC, and oomwhy sends OTLP over HTTP, usually to 4318"
	}
	return &Exporter{Receiver: output.NewReceiver(options), config: config, encode: encode}
}

// Deliver returns once e is taken or refused for good.
func (x *Exporter) Deliver(ctx context.Context, e *event.Event) error {
	original, err := x.encode(e)
	if err != nil {
		return err
	}
	body, err := x.config.Protocol.encode(newRequest(e, original, x.config.Resource))
	if err != nil {
		return err
	}
	return x.Send(ctx, output.Message{Body: body, Header: x.config.Header, Seq: e.Seq, StandIn: func() []byte {
		// Strings and integers always encode.
		standIn, _ := x.config.Protocol.encode(newStandIn(e, x.config.Resource))
		return standIn
	}})
}

// judge retries more statuses than OTLP names. Its rule is for senders with a small queue in
// memory, and would lose every event for as long as a token is wrong.
func (p Protocol) judge(reply output.Reply) error {
	switch {
	case reply.Status == http.StatusUnsupportedMediaType:
		return output.Misconfiguration("the receiver answered 415 Unsupported Media Type; " + p.tryTheOther() + ", or check the URL")
	case reply.Status/100 != 2:
		return output.Judge(reply)
	case len(reply.Body) > 0 && strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html"):
		return output.Misconfiguration("the receiver answered with a web page; give the address that takes OTLP, not that of a user interface")
	case rejected(reply):
		return output.Refusal("the receiver rejected the record in a partial success; its own log may say why")
	}
	return nil
}

// rejected goes by the reply's own type, since some receivers answer in JSON whatever they were sent.
func rejected(reply output.Reply) bool {
	if strings.Contains(reply.Header.Get("Content-Type"), "protobuf") {
		return message(reply.Body).rejectedRecords() > 0
	}
	var answer struct {
		PartialSuccess struct{ RejectedLogRecords json.Number }
	}
	if json.Unmarshal(reply.Body, &answer) != nil {
		return false
	}
	count, err := answer.PartialSuccess.RejectedLogRecords.Int64()
	return err == nil && count > 0
}
