package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/daemon"
	"github.com/oomwhy/oomwhy/exporter/output/otlp"
)

var webhookFormatChoices = []daemon.WebhookFormat{daemon.WebhookJSON, daemon.WebhookSlack}

// givenString is a flag that stays nil until it is given, so that an empty value can override a variable.
type givenString struct{ value **string }

func (givenString) Type() string { return "string" }

func (g givenString) Set(text string) error {
	*g.value = &text
	return nil
}

func (g givenString) String() string { return *cmp.Or(*g.value, new("")) }

// registerOutputs adds the flags that name the receivers of events. URLs are
// checked later, because an error from parsing a flag would quote its value.
func (f *runFlags) registerOutputs(cmd *cobra.Command) {
	flags, r := cmd.Flags(), &f.Receivers
	flags.StringVar(&r.WebhookURL, "webhook.url", "", "POST events to this URL; other users can see it in ps")
	flags.StringVar(&r.WebhookURLFile, "webhook.url-file", "", "a file that holds that URL, read again as it rotates")
	flags.StringVar((*string)(&r.WebhookFormat), "webhook.format", string(daemon.WebhookJSON), "json (one event to a POST) or slack (short messages for Slack, Mattermost or Google Chat)")
	flags.Var(givenString{&r.OTLPEndpoint}, "otlp.endpoint", "send events as OTLP/HTTP logs to this base URL (default $OTEL_EXPORTER_OTLP_ENDPOINT)")
	flags.StringVar(&r.OTLPProtocol, "otlp.protocol", "", "http/protobuf or http/json (default $OTEL_EXPORTER_OTLP_PROTOCOL, or else http/protobuf)")
	cli.CompleteChoices(cmd, "webhook.format", webhookFormatChoices)
	cli.CompleteChoices(cmd, "otlp.protocol", otlp.Protocols)
}

// completeOutputs refuses a receiver that could never be reached.
func (f *runFlags) completeOutputs() error {
	r := &f.Receivers
	if err := checkWebhook(r); err != nil {
		return err
	}
	protocol, err := otlp.ParseProtocol(r.OTLPProtocol)
	if err != nil {
		return fmt.Errorf("--otlp.protocol: %w", err)
	}
	r.OTLP, err = otlp.Configure(r.OTLPEndpoint, protocol, os.Getenv)
	switch {
	case errors.Is(err, otlp.ErrEndpoint):
		return fmt.Errorf("--otlp.endpoint: %w", err)
	case err != nil && r.OTLPEndpoint == nil:
		return fmt.Errorf("%w; if the variables are meant for another program, add --otlp.endpoint= with no value", err)
	}
	return err
}

func checkWebhook(r *daemon.Receivers) error {
	r.WebhookFormat = cmp.Or(r.WebhookFormat, daemon.WebhookJSON)
	if _, err := cli.CheckChoices("webhook.format", webhookFormatChoices, string(r.WebhookFormat)); err != nil {
		return err
	}
	flag := "--webhook.url"
	switch {
	case r.WebhookURL != "" && r.WebhookURLFile != "":
		return errors.New("--webhook.url and --webhook.url-file cannot both be given: keep one")
	case strings.Contains(r.WebhookURLFile, "://"):
		return errors.New("--webhook.url-file takes the path of a file: put the URL in one, or use --webhook.url")
	case r.WebhookURLFile != "":
		flag = "--webhook.url-file"
	case r.WebhookURL == "" && r.WebhookFormat == daemon.WebhookSlack:
		return errors.New("--webhook.format=slack has nowhere to send: add --webhook.url-file or --webhook.url")
	case r.WebhookURL == "":
		return nil
	}
	target, err := r.Webhook().Resolve()
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	isChat := target.Host == "hooks.slack.com" && strings.HasPrefix(target.Path, "/services/") || target.Host == "chat.googleapis.com"
	if r.WebhookFormat == daemon.WebhookJSON && isChat {
		return fmt.Errorf("%s names a chat's webhook, which would refuse every event as JSON: add --webhook.format=slack", flag)
	}
	return nil
}
