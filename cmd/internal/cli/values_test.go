package cli

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"30d": 30 * day, "1w": 7 * day, "1d12h": 36 * time.Hour, " 1 d 12 h ": 36 * time.Hour, "1y": 365 * day, "-1d": -day,
		"0": 0, "1.5h": 90 * time.Minute, "30m1h": 90 * time.Minute, "+5µs": 5 * time.Microsecond, "-1s": -time.Second,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "30", "d", "1 5m", "1.5d", "1M", "1m1d", "300y", "soon"} {
		if got, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), "such as 90s") {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestDurationReadsItselfAndGoBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	units := []time.Duration{1, time.Millisecond, time.Second, time.Hour, 24 * time.Hour}
	for range 1000 {
		want := Duration(time.Duration(random.IntN(2000)-1000) * units[random.IntN(len(units))])
		for _, text := range []string{want.String(), time.Duration(want).String()} {
			var got Duration
			if err := got.Set(text); err != nil || got != want {
				t.Fatalf("%d printed as %s and read as %d, %v", want, text, got, err)
			}
		}
	}
}

func TestLists(t *testing.T) {
	for text, want := range map[string][]string{
		"a,b": {"a", "b"}, " a , b\t": {"a", "b"}, "a,,b,": {"a", "b"}, "a,\r\nb\r\n": {"a", "b"}, "": nil, " ": nil,
		`a, "b c", "d,e"`: {"a", "b c", "d,e"},
	} {
		var got []string
		if err := NewList(&got, "default").Set(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"a b", "a, b c", `a"b`, `"a`} {
		var got []string
		err := NewList(&got, "default").Set(text)
		if err == nil || !strings.Contains(err.Error(), "put commas") || !slices.Equal(got, []string{"default"}) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestARepeatedListAddsUp(t *testing.T) {
	var got []string
	list := NewList(&got, "default")
	if list.Set("a") != nil || list.Set("b, c") != nil || list.String() != "[a,b,c]" {
		t.Errorf("got %q", got)
	}
}

func TestCPUs(t *testing.T) {
	for text, want := range map[string]CPUs{"2": 2, ".5": 0.5, "500m": 0.5, " 1500 m ": 1.5, "10m": 0.01} {
		var got CPUs
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "m", "500M", "0,5", "50%", "two"} {
		if err := new(CPUs).Set(text); err == nil || !strings.Contains(err.Error(), "500m") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
