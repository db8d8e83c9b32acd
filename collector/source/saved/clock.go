package saved

import (
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// zoned has the forms of a date that fix a moment. One without a year or a zone does not.
var zoned = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "Mon 2006-01-02 15:04:05 UTC", "2006-01-02 15:04:05 UTC"}

// parseTime returns the moment that a log's date stands for, or zero if it leaves that open.
func parseTime(date string) time.Time {
	if isUnixTime(date) {
		seconds, _ := strconv.ParseFloat(date, 64)
		return time.UnixMicro(int64(seconds * 1e6)).UTC()
	}
	if moment := parseEpoch(date); !moment.IsZero() {
		return moment
	}
	for _, layout := range zoned {
		if t, err := time.Parse(layout, date); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}

// parseEpoch reads the seconds since 1970, or their thousandths, millionths or billionths, which their number of digits tells apart.
func parseEpoch(digits string) time.Time {
	const ofSeconds, ofNanoseconds = 10, 19
	if len(digits) < ofSeconds || len(digits) > ofNanoseconds || len(digits)%3 != 1 {
		return time.Time{}
	}
	nanoseconds, err := strconv.ParseUint(digits+strings.Repeat("0", ofNanoseconds-len(digits)), 10, 63)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, int64(nanoseconds)).UTC()
}

func isUnixTime(word string) bool {
	seconds, fraction, _ := strings.Cut(word, ".")
	return len(seconds) == 10 && len(fraction) == 6 && strings.Trim(seconds+fraction, "0123456789") == ""
}

// isISO says whether text starts as 2026-01-02T03:04:05 does.
func isISO(text string) bool {
	return len(text) >= 19 && text[4] == '-' && text[7] == '-' && text[10] == 'T' && isClock(text[11:])
}

// isClock says whether text starts as 03:04:05 does.
func isClock(text string) bool {
	return len(text) >= 8 && text[2] == ':' && text[5] == ':' &&
		isDigit(text[0]) && isDigit(text[1]) && isDigit(text[3]) && isDigit(text[4]) && isDigit(text[6]) && isDigit(text[7])
}

// findClock returns where the time of day is in a date of any language, or -1.
func findClock(text string) int {
	for at := range len(text) {
		if isClock(text[at:]) {
			return at
		}
	}
	return -1
}

// dayOf is a date without its time of day.
func dayOf(date string) string { return date[:max(findClock(date), 0)] }

// timeOfDay is false for a date that has no seconds.
func timeOfDay(date string) (time.Duration, bool) {
	at := findClock(date)
	if at < 0 {
		return 0, false
	}
	pair := func(i int) time.Duration { return time.Duration(date[at+i]-'0')*10 + time.Duration(date[at+i+1]-'0') }
	return pair(0)*time.Hour + pair(3)*time.Minute + pair(6)*time.Second, true
}
