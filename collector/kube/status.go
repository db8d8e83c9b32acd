package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/oomwhy/oomwhy/collector/setting"
)

const (
	maxStatusBytes = 4096
	firstDelay     = time.Second
	longestDelay   = time.Minute
	// longestRetryAfter bounds how long a server can tell us to stay away.
	longestRetryAfter = 5 * time.Minute
)

// StatusError is a refusal by the API server.
type StatusError struct {
	// Code is the HTTP status.
	Code       int
	message    string
	retryAfter time.Duration
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("the API server answered %d %s", e.Code, http.StatusText(e.Code))
	if e.message != "" {
		text += ": " + e.message
	}
	switch e.Code {
	case http.StatusUnauthorized:
		text += "; check the service account or the token file"
	case http.StatusForbidden:
		text += "; grant the rules in deploy/kubernetes/rbac.yaml"
	}
	return text
}

// Settings makes it a setting.Error.
func (e *StatusError) Settings() []setting.Name {
	if e.Code == http.StatusUnauthorized {
		return []setting.Name{setting.KubernetesTokenFile}
	}
	return nil
}

func readStatus(response *http.Response) *StatusError {
	refusal := &StatusError{Code: response.StatusCode}
	var status struct{ Message string }
	if json.NewDecoder(io.LimitReader(response.Body, maxStatusBytes)).Decode(&status) == nil {
		refusal.message = status.Message
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		refusal.retryAfter = min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	return refusal
}

// RetryDelay is how long to wait after err, the latest of so many failures in a
// row. It doubles from a second to a minute, is never less than the server
// asked for, and is stretched by up to half at random so that the nodes of a
// cluster do not come back together.
func RetryDelay(failures int, err error) time.Duration {
	delay := min(firstDelay<<min(max(failures-1, 0), 10), longestDelay)
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		delay = max(delay, refusal.retryAfter)
	}
	return delay + rand.N(delay/2)
}
