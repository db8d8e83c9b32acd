package cli

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // The machine may have no zones.
)

func berlinMorning(t *testing.T) time.Time {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2026, 11, 3, 9, 30, 0, 0, zone)
}

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := berlinMorning(t)
	for want, texts := range map[string][]string{
		"2026-11-03T09:30:00+01:00": {"now", " NOW ", "0s", "09:30"},
		"2026-11-02T09:30:00+01:00": {"1d", "1D", "24H", "1 day", "1 day ago", "a day ago", "1440 mins"},
		"2026-10-27T09:30:00+01:00": {"1W", "1 week ago", "last week", "7 Days Ago"},
		"2026-11-03T07:30:00+01:00": {"2 hours ago", "2h ago", "2 hrs", "1H60M", "1 hour 60 minutes ago", "7:30am"},
		"2026-11-02T00:00:00+01:00": {"yesterday", "Yesterday", "2026-11-02", "2026/11/2", "2026-11-02 12am"},
		"2026-11-03T00:00:00+01:00": {"today", "00:00"},
		"2026-11-03T02:00:00+01:00": {"02:00", "2:00", "2am", "today 02:00", "01:00 UTC", "02:00:00 CET", "2026-11-03T02:00"},
		"2026-11-02T22:00:00+01:00": {"22:00", "10 PM", "yesterday 22:00", "yesterday at 10pm"},
		"2026-01-02T03:04:05+01:00": {
			"2026-01-02 03:04:05", "2026-01-02  03:04:05 CET", "2026-01-02T02:04:05Z", "2026-01-02 02:04:05 UTC",
			"2026-01-02T05:04:05+03:00", "2026-01-02 05:04:05 +03", "2026-01-01 22:34:05 -0330",
		},
		"2026-01-02T03:04:05.25+01:00": {"2026-01-02T02:04:05.25Z"},
		"2026-10-25T00:00:00+02:00":    {"25/10/2026", "10/25/2026", "25.10.2026"},
		"2026-05-05T00:00:00+02:00":    {"05/05/2026"},
		"2026-10-25T02:30:00+02:00":    {"2026-10-25 02:30 CEST"},
		"2026-10-25T02:30:00+01:00":    {"2026-10-25 02:30 CET"},
		"2026-03-29T03:30:00+02:00":    {"2026-03-29 02:30"},
	} {
		for _, text := range texts {
			got, err := parseTime(text, now)
			if err != nil || got.In(now.Location()).Format(time.RFC3339Nano) != want {
				t.Errorf("%q gives %v, %v; want %s", text, got.Time, err, want)
			}
		}
	}
}

func TestDoubtfulTimesSayWhy(t *testing.T) {
	now := berlinMorning(t)
	for text, want := range map[string]string{
		"01/02/2026":           "ambiguous: write 2026-02-01 or 2026-01-02",
		"01/02/26":             "ambiguous without a year",
		"2026-10-25 02:30":     "ambiguous, since the clocks were set back: add +02:00 or +01:00",
		"2026-01-02 03:04 IST": "zone IST is ambiguous",
		"1M":                   "minutes or months",
		"3 M ago":              "minutes or months",
		"2026-02-30":           "no such date",
		"25:00":                "such as 90s", "13pm": "such as 90s", "5": "such as 90s", "": "such as 90s", "-1h": "such as 90s", "soon": "such as 90s",
	} {
		if got, err := parseTime(text, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, %v; want %q", text, got.Time, err, want)
		}
	}
}

func TestASecondLastsToItsEnd(t *testing.T) {
	for text, want := range map[string]time.Duration{"03:04:05": time.Second - 1, "03:04": 0, "03:04:05.5": 0, "yesterday": 0, "1h": 0} {
		if got, err := parseTime(text, berlinMorning(t)); err != nil || got.Last.Sub(got.Time) != want {
			t.Errorf("%q lasts %v, %v; want %v", text, got.Last.Sub(got.Time), err, want)
		}
	}
}
