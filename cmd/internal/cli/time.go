package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	errTime = errors.New(`use a duration such as 90s, 1d or "2 hours ago", or a time such as yesterday, 02:00, 2026-01-02 or "2026-01-02 03:04:05"`)

	// moment matches a day, a time of day and a zone, of which each may be missing. It takes lower case.
	// It is compiled when it is used, since the daemon would otherwise keep it too.
	moment = `^(today|yesterday|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4})?(?:t|,? ?(?:at )?)` +
		`(?:(\d{1,2})(?::(\d\d)(?::(\d\d)([.,]\d+)?)?)? ?(am|pm)?)? ?([a-z]{1,5}|[+-]\d\d(?::?\d\d)?)?$`
	article = regexp.MustCompile(`^(?i:an?|last) `)
)

// typedMoment is a time as it was typed.
type typedMoment struct {
	time.Time
	// Last is the end of the second that was named, so that a period up to an event's printed time includes the event.
	Last time.Time
	// Dayless marks a time of day alone, which stands for the latest such time.
	Dayless bool
}

// parseTime reads a time in the past: a duration before now, a day, a time of
// day, or both. Without a zone it is in now's. A day alone is its midnight.
func parseTime(text string, now time.Time) (typedMoment, error) {
	text = strings.Join(strings.Fields(text), " ")
	lower := strings.ToLower(text)
	if lower == "now" {
		return typedMoment{Time: now, Last: now}, nil
	}
	length := text
	if strings.HasSuffix(lower, " ago") {
		length = text[:len(text)-len(" ago")]
	}
	ago, err := ParseDuration(article.ReplaceAllString(length, "1 "))
	switch {
	case err == nil && ago >= 0:
		return typedMoment{Time: now.Add(-ago), Last: now.Add(-ago)}, nil
	case errors.Is(err, errMinutesOrMonths):
		return typedMoment{}, err
	}
	parts := regexp.MustCompile(moment).FindStringSubmatch(lower)
	if parts == nil {
		return typedMoment{}, errTime
	}
	return typed{day: parts[1], hour: parts[2], minute: parts[3], second: parts[4], fraction: parts[5], half: parts[6], zone: parts[7]}.resolve(now)
}

// typed is the parts of a moment. Those that were left out are empty.
type typed struct{ day, hour, minute, second, fraction, half, zone string }

func (t typed) resolve(now time.Time) (typedMoment, error) {
	clock, ok := t.clock()
	if !ok || t.day == "" && t.hour == "" {
		return typedMoment{}, errTime
	}
	zone := t.fixedZone()
	if zone != nil {
		now = now.In(zone)
	}
	date, err := t.date(now)
	if err != nil {
		return typedMoment{}, err
	}
	if t.day == "" && date.Add(clock).After(wallOf(now)) {
		date = date.AddDate(0, 0, -1)
	}
	times := occurrences(date.Add(clock), now.Location())
	if zone == nil && t.zone != "" {
		times = slices.DeleteFunc(times, func(at time.Time) bool { return !strings.EqualFold(at.Format("MST"), t.zone) })
		if len(times) == 0 {
			return typedMoment{}, fmt.Errorf("the zone %s is ambiguous, since it is not this machine's at that time: write UTC or an offset such as +02:00", strings.ToUpper(t.zone))
		}
	}
	if len(times) > 1 && t.hour != "" {
		return typedMoment{}, fmt.Errorf("that time is ambiguous, since the clocks were set back: add %s or %s", times[0].Format("-07:00"), times[1].Format("-07:00"))
	}
	m := typedMoment{Time: times[0], Last: times[0], Dayless: t.day == ""}
	if t.second != "" && t.fraction == "" {
		m.Last = m.Add(time.Second - 1)
	}
	return m, nil
}

// number reads digits that the pattern has matched, or nothing as 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// clock returns the time since midnight.
func (t typed) clock() (time.Duration, bool) {
	hour, minute, second := number(t.hour), number(t.minute), number(t.second)
	// A number alone could be an hour or a duration without its unit.
	ok := hour < 24 && minute < 60 && second < 60 && (t.hour == "" || t.minute != "" || t.half != "")
	if t.half != "" {
		ok, hour = ok && hour >= 1 && hour <= 12, hour%12
	}
	if t.half == "pm" {
		hour += 12
	}
	fraction, _ := time.ParseDuration("0" + strings.ReplaceAll(t.fraction, ",", ".") + "s")
	return time.Duration(hour*3600+minute*60+second)*time.Second + fraction, ok
}

// fixedZone returns nil unless the zone is UTC or an offset.
func (t typed) fixedZone() *time.Location {
	switch {
	case t.zone == "z" || t.zone == "utc" || t.zone == "gmt":
		return time.UTC
	case t.zone == "" || t.zone[0] != '+' && t.zone[0] != '-':
		return nil
	}
	digits := strings.ReplaceAll(t.zone[1:], ":", "")
	offset := number(digits[:2])*3600 + number(digits[2:])*60
	if t.zone[0] == '-' {
		offset = -offset
	}
	return time.FixedZone(t.zone, offset)
}

// date returns midnight of the day, as a wall clock.
func (t typed) date(now time.Time) (time.Time, error) {
	today := wallOf(now).Truncate(24 * time.Hour)
	switch t.day {
	case "", "today":
		return today, nil
	case "yesterday":
		return today.AddDate(0, 0, -1), nil
	}
	day := strings.NewReplacer("/", "-", ".", "-").Replace(t.day)
	var dates []time.Time
	for _, layout := range []string{"2006-1-2", "2-1-2006", "1-2-2006"} {
		if date, err := time.Parse(layout, day); err == nil && !slices.ContainsFunc(dates, date.Equal) {
			dates = append(dates, date)
		}
	}
	switch {
	case len(dates) == 1:
		return dates[0], nil
	case len(dates) > 1:
		return today, fmt.Errorf("that date is ambiguous: write %s or %s", dates[0].Format(time.DateOnly), dates[1].Format(time.DateOnly))
	case !slices.ContainsFunc(strings.Split(day, "-"), func(part string) bool { return len(part) == 4 }):
		return today, errors.New("that date is ambiguous without a year of four digits: write it as 2026-01-02")
	}
	return today, errors.New("there is no such date: write the year, month and day, as in 2026-01-02")
}

// wallOf returns what a clock in at's zone shows, as a time in UTC.
func wallOf(at time.Time) time.Time {
	_, offset := at.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// occurrences returns the times at which a zone's clocks show wall: two in the
// hour that is repeated. For one that is skipped, it returns a time next to it.
func occurrences(wall time.Time, zone *time.Location) (times []time.Time) {
	var at time.Time
	for _, days := range []int{1, -1} {
		_, offset := wall.AddDate(0, 0, days).In(zone).Zone()
		at = wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if wallOf(at).Equal(wall) && !slices.ContainsFunc(times, at.Equal) {
			times = slices.Insert(times, 0, at)
		}
	}
	if len(times) == 0 {
		return []time.Time{at}
	}
	return times
}
