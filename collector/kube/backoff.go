package kube

import (
	"errors"
	"math/rand/v2"
	"time"
)

// Backoff is an exponential backoff with jitter, for the API server and for every output.
type Backoff struct{ First, Longest time.Duration }

// APIBackoff is slow to return, because every node of a cluster calls the same API server.
var APIBackoff = Backoff{First: time.Second, Longest: time.Minute}

// postponement is an error with which a server asked not to be called for a while.
type postponement interface {
	error
	RetryAfter() time.Duration
}

// Pause is how long to wait after err, the latest of so many failures in a row. It doubles from
// First to Longest, and a random part of up to half is taken off, so that a fleet does not come
// back all at once. If err has a method RetryAfter, that time is added.
func (b Backoff) Pause(failures int, err error) time.Duration {
	const mostDoublings = 20 // More could overflow.
	longest := min(b.First<<min(failures-1, mostDoublings), b.Longest)
	pause := longest/2 + rand.N(longest/2)
	if asked, ok := errors.AsType[postponement](err); ok {
		pause += asked.RetryAfter()
	}
	return pause
}
