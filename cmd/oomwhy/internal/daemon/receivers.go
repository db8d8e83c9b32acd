package daemon

import (
	"context"
	"fmt"
	"net/http"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
	"github.com/oomwhy/oomwhy/exporter/output/otlp"
	"github.com/oomwhy/oomwhy/exporter/output/slack"
)

// WebhookFormat is what a webhook is sent.
type WebhookFormat string

// The formats.
const (
	WebhookJSON  WebhookFormat = "json"
	WebhookSlack WebhookFormat = "slack"
)

// Receivers says where events are sent over HTTP.
type Receivers struct {
	// Webhook has either a URL or a file when it is on.
	WebhookURL, WebhookURLFile string
	WebhookFormat              WebhookFormat
	// OTLPEndpoint and OTLPProtocol are the flags, which are zero unless they were given. OTLP is the
	// result of them and the environment, and is nil when the output is off.
	OTLPEndpoint *string
	OTLPProtocol string
	OTLP         *otlp.Config
}

// Webhook is the webhook's address, which is zero when it is off.
func (r Receivers) Webhook() output.Address {
	return output.Address{URL: r.WebhookURL, File: r.WebhookURLFile}
}

func (d *daemon) webhook(tasks *tasks) []namedOutput {
	const name = "webhook"
	address := d.config.Receivers.Webhook()
	if address == (output.Address{}) {
		return nil
	}
	options := output.ReceiverOptions{Address: address, Judge: output.Judge, Log: d.log.With().Str("output", name).Logger()}
	if d.config.Receivers.WebhookFormat != WebhookSlack {
		receiver := output.NewReceiver(options)
		return []namedOutput{{name: name, subject: name, sink: jsonWebhook{receiver, d.jsonLine}, remote: receiver}}
	}
	options.Judge = slack.Judge
	receiver := output.NewReceiver(options)
	channel := slack.NewChannel(receiver)
	tasks.start(channel.Run)
	return []namedOutput{{name: name, subject: name, sink: channel, remote: receiver}}
}

// jsonWebhook posts each event as stdout has it.
type jsonWebhook struct {
	receiver *output.Receiver
	encode   func(*event.Event) ([]byte, error)
}

func (w jsonWebhook) Deliver(ctx context.Context, e *event.Event) error {
	line, err := w.encode(e)
	if err != nil {
		return err
	}
	header := http.Header{"Idempotency-Key": {fmt.Sprintf(`"%s:%d"`, e.StreamID, e.Seq)}}
	return w.receiver.Send(ctx, output.Message{Body: line, Header: header, Seq: e.Seq})
}

func (d *daemon) otlp() []namedOutput {
	const name = "otlp"
	if d.config.Receivers.OTLP == nil {
		return nil
	}
	exporter := otlp.NewExporter(*d.config.Receivers.OTLP, d.journal.JSON, d.log.With().Str("output", name).Logger())
	return []namedOutput{{name: name, subject: "OTLP", sink: exporter, remote: exporter}}
}
