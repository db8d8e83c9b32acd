package output

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// longestRetryAfter keeps a mistaken header from silencing an output for days.
const longestRetryAfter = time.Hour

// Reply is a receiver's answer.
type Reply struct {
	Status int
	Header http.Header
	// Body may be cut short.
	Body []byte
}

// postponed is the error for a reply that tells of a passing trouble.
func (r Reply) postponed() error {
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

// statusText has the standard's words for a status, not the reply's.
func statusText(status int) string {
	return strings.TrimSpace(strconv.Itoa(status) + " " + http.StatusText(status))
}
