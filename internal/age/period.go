package age

import "time"

// Skew is how far another machine's clock may be ahead of this one's.
const Skew = 5 * time.Minute

// PeriodEnd returns the last time in a period, where a zero time sets no bound. A period that
// has begun and was given no end ends now, so that it leaves out what a wrong clock dated in the future.
func PeriodEnd(since, until, now time.Time) time.Time {
	if end := now.Add(Skew); until.IsZero() && !since.IsZero() && since.Before(end) {
		return end
	}
	return until
}

// InPeriod says whether a time is in a period, as of now. The zero time is in none that has a bound.
func InPeriod(at, since, until time.Time) bool {
	end := PeriodEnd(since, until, time.Now())
	return !at.Before(since) && (end.IsZero() || !at.IsZero() && !at.After(end))
}
