package post

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// longestRetryAfter keeps a mistaken header from silencing an output for days.
const longestRetryAfter = time.Hour

// slackErrors are bodies with which Slack says why it refuses. A reply is quoted only if it is one of them.
var slackErrors = []string{
	"action_prohibited", "channel_is_archived", "channel_not_found", "invalid_payload", "invalid_token", "no_service", "no_team",
}

// Reply is a receiver's answer.
type Reply struct {
	Status int
	Header http.Header
	// Body may be cut short.
	Body []byte
}

// Refusal says why a receiver will never take a message.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// JudgeWebhook sends again after an error that the receiver calls its own or a passing one.
// A 401, 403 or 404 is final: a firewall may answer so to one event, which would hold up all the rest.
func JudgeWebhook(reply Reply) error {
	switch status := reply.Status; {
	case status/100 == 2:
		return nil
	case status/100 == 5 && status != http.StatusNotImplemented,
		status == http.StatusRequestTimeout, status == http.StatusTooEarly, status == http.StatusTooManyRequests:
		return reply.Postponed()
	}
	return reply.Refused()
}

// Postponed is the error for a reply after which the message is sent again.
func (r Reply) Postponed() error {
	err := errors.New("the receiver answered " + statusText(r.Status))
	wait := min(r.retryAfter(), longestRetryAfter)
	if wait <= 0 {
		return err
	}
	return postponement{fmt.Errorf("%w, and asked for a pause of %s", err, wait.Round(time.Second)), wait}
}

// retryAfter reads a number of seconds or a date. It is 0 for anything else.
func (r Reply) retryAfter() time.Duration {
	value := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longestRetryAfter.Seconds()) * float64(time.Second))
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The receiver's own clock is the one that the date is meant for.
	if now, err := http.ParseTime(r.Header.Get("Date")); err == nil {
		return date.Sub(now)
	}
	return time.Until(date)
}

type postponement struct {
	error
	wait time.Duration
}

func (p postponement) RetryAfter() time.Duration { return p.wait }

// Refused is the error for a reply that did not take the message and is final.
func (r Reply) Refused() error {
	if r.Status == http.StatusProxyAuthRequired {
		// The receiver was never reached.
		return proxyRefusal(r.Status)
	}
	text := "the receiver answered " + statusText(r.Status)
	if word := strings.TrimSpace(string(r.Body)); slices.Contains(slackErrors, word) {
		text += " (" + word + ")"
	}
	switch status := r.Status; {
	case status/100 == 3:
		text += "; no redirect is followed, so give the URL that it leads to"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		text += "; check the token"
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusGone:
		text += "; check the URL"
	}
	return Refusal(text)
}

// statusText has the standard's words for a status, not the reply's.
func statusText(status int) string {
	return strings.TrimSpace(strconv.Itoa(status) + " " + http.StatusText(status))
}
