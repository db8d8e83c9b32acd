package cli

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// spacedUnit matches a unit with the spaces around it. A space between two
// digits stays, so that "1 5m" is not taken for 15 minutes.
var spacedUnit = regexp.MustCompile(`\s*(\pL+)\s*`)

// unitWords maps the units that are spelled out, in the singular, to their letters.
var unitWords = map[string]string{
	"sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h", "day": "d", "wk": "w", "week": "w", "year": "y",
}

var errMinutesOrMonths = errors.New("the unit M is ambiguous, since it could be minutes or months: use a duration such as 90s, 15m or 30d")

// ParseDuration reads what Go does, such as 1.5h, and what Prometheus does, such as
// 30d, 1w and 1d12h. A unit may be in upper case or spelled out. A day is 24 hours.
func ParseDuration(text string) (time.Duration, error) {
	// After hours, as in 1H30M, an M can only be minutes.
	if before, _, found := strings.Cut(text+" ", "M "); found && strings.Trim(before, "0123456789. ") == "" && before != "" {
		return 0, errMinutesOrMonths
	}
	text = spacedUnit.ReplaceAllStringFunc(strings.TrimSpace(text), func(unit string) string {
		unit = strings.ToLower(strings.TrimSpace(unit))
		return cmp.Or(unitWords[strings.TrimSuffix(unit, "s")], unit)
	})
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
