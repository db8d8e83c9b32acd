// Package flagvalue reads durations, lists and amounts of CPU as people type
// them. Each type is a pflag.Value, whose errors say what to write instead and
// leave it to the caller to name the flag and quote the text.
package flagvalue

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// spacedUnit matches a unit with the spaces around it. A space between two
// digits stays, so that "1 5m" is not taken for 15 minutes.
var spacedUnit = regexp.MustCompile(`\s*(\pL+)\s*`)

// ParseDuration reads what Go does, such as 1.5h, and what Prometheus does, such
// as 30d, 1w and 1d12h. A day is 24 hours.
func ParseDuration(text string) (time.Duration, error) {
	text = spacedUnit.ReplaceAllString(strings.TrimSpace(text), "$1")
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	if d, err := model.ParseDurationAllowNegative(text); err == nil {
		return time.Duration(d), nil
	}
	return 0, errors.New("use a duration such as 90s, 1.5h, 1d12h or 1w, in whole days and weeks, of at most 292 years")
}

// Duration is the type of every flag that takes a length of time.
type Duration time.Duration

// NewDuration sets *d to its default, and returns the flag's value for it.
func NewDuration(d *time.Duration, byDefault time.Duration) *Duration {
	*d = byDefault
	return (*Duration)(d)
}

// Set reads text as ParseDuration does.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	if err == nil {
		*d = Duration(parsed)
	}
	return err
}

// String is exact, so that Set reads it back.
func (d *Duration) String() string {
	switch exact := time.Duration(*d); {
	case exact == 0:
		// Help leaves out a default that is spelled this way.
		return "0"
	case exact%time.Millisecond != 0:
		return exact.String()
	}
	return model.Duration(*d).String()
}

// Type names the value in help text.
func (*Duration) Type() string { return "duration" }
