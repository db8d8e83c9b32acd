// Package otlp sends events as OpenTelemetry logs, in OTLP's JSON over HTTP.
package otlp

import (
	"context"
	"encoding/json"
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
	options := output.ReceiverOptions{Address: output.Address{URL: config.URL.String()}, Judge: judge, Log: log}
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
	body, err := json.Marshal(newRequest(e, original, x.config.Resource))
	if err != nil {
		return err
	}
	return x.Send(ctx, output.Message{Body: body, Header: x.config.Header, Seq: e.Seq, StandIn: func() []byte {
		// Strings and integers always encode.
		standIn, _ := json.Marshal(newStandIn(e, x.config.Resource))
		return standIn
	}})
}

// judge retries more statuses than OTLP names. Its rule is for senders with a small queue in
// memory, and would lose every event for as long as a token is wrong.
func judge(reply output.Reply) error {
	switch {
	case reply.Status/100 != 2:
		return output.Judge(reply)
	case len(reply.Body) > 0 && strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html"):
		return output.Misconfiguration("the receiver answered with a web page; give the address that takes OTLP, not that of a user interface")
	case rejected(reply.Body):
		return output.Refusal("the receiver rejected the record in a partial success; its own log may say why")
	}
	return nil
}

func rejected(body []byte) bool {
	var reply struct {
		PartialSuccess struct{ RejectedLogRecords json.Number }
	}
	if json.Unmarshal(body, &reply) != nil {
		return false
	}
	count, err := reply.PartialSuccess.RejectedLogRecords.Int64()
	return err == nil && count > 0
}
