package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxStatusBytes = 4096
	// longestRetryAfter bounds how long a server can tell us to stay away.
	longestRetryAfter = 5 * time.Minute
)

// StatusError is a refusal by the API server.
type StatusError struct {
	// Code is the HTTP status.
	Code       int
	message    string
	retryAfter time.Duration
	// namespaceGone says that the namespace of the call is deleted, or being deleted.
	namespaceGone bool
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("the API server answered %d %s", e.Code, http.StatusText(e.Code))
	if e.message != "" {
		text += ": " + e.message
	}
	switch {
	// A watch gets a 410 when it has fallen behind, and starts again by itself.
	case e.AboutObject(), e.Transient(), e.Code == http.StatusGone:
	case e.Code == http.StatusUnauthorized:
		text += "; check the service account or the token file (--kubernetes.token-file)"
	case e.Code == http.StatusForbidden:
		text += "; grant the rules in deploy/kubernetes/rbac.yaml"
	default:
		text += "; check the API server's URL"
	}
	return text
}

// Transient says whether the server tells of a passing trouble of its own.
func (e *StatusError) Transient() bool {
	return e.Code == http.StatusRequestTimeout || e.Code == http.StatusTooManyRequests || e.Code >= http.StatusInternalServerError
}

// AboutObject says whether the refusal is of this one object, and not of the caller's token, rights or URL.
// A namespace's quota or policy counts as the object's, so that one tenant cannot hold up the others.
func (e *StatusError) AboutObject() bool {
	switch e.Code {
	case http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	case http.StatusBadRequest:
		// Without a Status, it is the answer of something else, such as a TLS port's to plain HTTP.
		return e.message != ""
	case http.StatusForbidden:
		// Only the message tells admission from authorization.
		return e.namespaceGone || slices.ContainsFunc([]string{"exceeded quota", "denied the request", "denied request"},
			func(words string) bool { return strings.Contains(e.message, words) })
	}
	return e.Code == http.StatusNotFound && e.namespaceGone
}

// RetryAfter is how long the server asked not to be called, or 0.
func (e *StatusError) RetryAfter() time.Duration { return e.retryAfter }

func readStatus(response *http.Response) *StatusError {
	refusal := &StatusError{Code: response.StatusCode}
	type cause struct{ Reason string }
	var status struct {
		Message string
		Details struct {
			Kind   string
			Causes []cause
		}
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxStatusBytes)).Decode(&status) == nil {
		refusal.message = status.Message
		refusal.namespaceGone = status.Details.Kind == "namespaces" || slices.Contains(status.Details.Causes, cause{"NamespaceTerminating"})
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		refusal.retryAfter = min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	return refusal
}
