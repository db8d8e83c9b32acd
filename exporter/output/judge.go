package output

import (
	"bytes"
	"net/http"
	"strings"
)

// Refusal says why a receiver will never take this message, though it may take the next.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Misconfiguration says why a receiver takes no message until someone mends the setup, and what to mend.
type Misconfiguration string

func (m Misconfiguration) Error() string { return string(m) }

const (
	checkToken  = "check the token"
	checkURL    = "check the URL"
	newHook     = "make a new webhook in Slack, and give its URL"
	askAdmin    = "ask Slack's administrator to let the webhook post in that channel"
	slackFormat = "this is a URL of Slack's, so give --webhook.format slack"
)

// slackFixes has the bodies with which Slack says that a webhook is set up wrongly,
// some of them with a 400. A reply is quoted only if it is one of them.
var slackFixes = map[string]string{
	"invalid_token": newHook, "no_service": newHook, "no_service_id": newHook, "no_active_hooks": newHook, "no_team": newHook,
	"team_disabled": newHook, "user_not_found": newHook, "channel_not_found": newHook,
	"channel_is_archived": "restore the channel, or " + newHook,
	"action_prohibited":   askAdmin, "posting_to_general_channel_denied": askAdmin,
	"no_text": slackFormat, "missing_text_or_fallback_or_attachments": slackFormat,
}

// Judge returns nil for a reply that took the message. Only the few statuses that can be about a
// message's content are a Refusal, since waiting can be undone and dropping cannot.
func Judge(reply Reply) error {
	answered := "the receiver answered " + statusText(reply.Status)
	word := strings.TrimSpace(string(reply.Body))
	switch status := reply.Status; {
	case status/100 == 2:
		return nil
	case slackFixes[word] != "":
		return Misconfiguration(answered + " (" + word + "); " + slackFixes[word])
	case status == http.StatusProxyAuthRequired:
		return proxyRefusal(status)
	case status == http.StatusRequestTimeout, status == http.StatusTooEarly, status == http.StatusTooManyRequests,
		status/100 == 5 && status != http.StatusNotImplemented && status != http.StatusHTTPVersionNotSupported:
		return reply.postponed()
	}
	if fix := reply.setupFix(); fix != "" {
		return Misconfiguration(answered + "; " + fix)
	}
	if word == "invalid_payload" {
		answered += " (" + word + ")"
	}
	return Refusal(answered)
}

// setupFix says what to mend, or is empty if the reply is about the message.
func (r Reply) setupFix() string {
	switch r.Status {
	case http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return ""
	case http.StatusBadRequest:
		return r.badRequestFix()
	case http.StatusUnauthorized, http.StatusForbidden:
		return checkToken
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusNotImplemented:
		return checkURL
	case http.StatusUnsupportedMediaType:
		return "let it take application/json, or " + checkURL
	}
	if r.Status/100 == 3 {
		return "no redirect is followed, so give the URL that it leads to"
	}
	return "check the URL, the token and the receiver's own log"
}

// badRequestFix knows the 400s that a server gives before it has read the message.
func (r Reply) badRequestFix() string {
	if r.Header.Get("WWW-Authenticate") != "" {
		return checkToken
	}
	// A reply that echoes the event is not believed, since a workload chooses words in that.
	if bytes.Contains(r.Body, []byte("stream_id")) {
		return ""
	}
	// These are the words of Go's server, nginx and Apache.
	for _, words := range []string{"HTTP request to an HTTPS server", "plain HTTP request was sent to HTTPS port", "plain HTTP to an SSL-enabled server"} {
		if bytes.Contains(r.Body, []byte(words)) {
			return "that port speaks TLS, so use https://"
		}
	}
	return ""
}
