package event

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// FormatBytes writes a size for people, in powers of 1024: "410 MiB", "1.5 GiB".
func FormatBytes(n uint64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	value, unit := float64(n)/1024, 0
	for math.Round(value) >= 1024 {
		value /= 1024
		unit++
	}
	if value < 10 {
		value = math.Round(value*10) / 10
	} else {
		value = math.Round(value)
	}
	return fmt.Sprintf("%s %ciB", strconv.FormatFloat(value, 'f', -1, 64), "KMGTPE"[unit])
}

// FormatCount writes "1 kill" or "3 kills". plural is the noun's form for several.
func FormatCount[N int | uint64](n N, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return fmt.Sprintf("%d %s", n, plural)
}

// FormatSpan writes a duration in its largest unit: "45s", "12m", "3h", "2d".
func FormatSpan(d time.Duration) string {
	const day = 24 * time.Hour
	unit, suffix := time.Second, "s"
	switch {
	case d >= 2*day:
		unit, suffix = day, "d"
	case d >= 2*time.Hour:
		unit, suffix = time.Hour, "h"
	case d >= 2*time.Minute:
		unit, suffix = time.Minute, "m"
	}
	return strconv.FormatInt(int64(max(d, 0)/unit), 10) + suffix
}
