package kube

import (
	"errors"
	"math/rand/v2"
	"time"
)

// Backoff is an exponential backoff with jitter, for the API server and for every output.
type Backoff struct {
	// The pause doubles from First to Longest.
	First, Longest time.Duration
	// Jitter is the most that is added at random, as a part of the pause, so that a fleet does not come back all at once.
	Jitter float64
}

// APIBackoff is slow to return, because every node of a cluster calls the same API server.
var APIBackoff = Backoff{First: time.Second, Longest: time.Minute, Jitter: 0.5}

// postponement is an error with which a server asked not to be called for a while.
type postponement interface {
	error
	RetryAfter() time.Duration
}

// Pause is how long to wait after err, the latest of so many failures in a row.
// If err has a method RetryAfter, that time is added.
func (b Backoff) Pause(failures int, err error) time.Duration {
	const mostDoublings = 20 // More could overflow.
	pause := min(b.First<<min(failures-1, mostDoublings), b.Longest)
	pause += time.Duration(rand.Float64() * b.Jitter * float64(pause))
	if asked, ok := errors.AsType[postponement](err); ok {
		pause += asked.RetryAfter()
	}
	return pause
}
