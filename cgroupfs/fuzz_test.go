package cgroupfs

import (
	"reflect"
	"strconv"
	"strings"
	"testing"
)

func FuzzSizes(f *testing.F) {
	for _, seed := range []string{"max\n", "0\n", "33554432\n", "9223372036854771712\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		limit, err := parseLimit(text)
		if limit != nil && (err != nil || !strings.HasSuffix(strings.TrimSpace(text), strconv.FormatUint(*limit, 10))) {
			t.Fatalf("a limit of %d, and %v", *limit, err)
		}
		if request, _ := parseProtection(text); request != nil && (limit == nil || *request != *limit || *request == 0) {
			t.Fatalf("a request of %d", *request)
		}
	})
}

// fuzzKeyed shows that a line that a later kernel adds changes nothing.
func fuzzKeyed[T any](f *testing.F, parse func(string) (T, error), seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		before, beforeErr := parse(text)
		after, afterErr := parse("a_later_key: 1 kB\n" + text)
		if (beforeErr == nil) != (afterErr == nil) || !reflect.DeepEqual(before, after) {
			t.Fatalf("%+v, %v became %+v, %v", before, beforeErr, after, afterErr)
		}
	})
}

func FuzzEvents(f *testing.F)  { fuzzKeyed(f, parseEvents, eventsV1, eventsV2) }
func FuzzStatV1(f *testing.F)  { fuzzKeyed(f, parseStatV1, statV1) }
func FuzzStatV2(f *testing.F)  { fuzzKeyed(f, parseStatV2, statV2, kernelParts) }
func FuzzVmstat(f *testing.F)  { fuzzKeyed(f, parseHostEvents, vmstat) }
func FuzzReclaim(f *testing.F) { fuzzKeyed(f, parseHostReclaim, reclaimVmstat) }

func FuzzPSI(f *testing.F) {
	f.Add(pressure)
	f.Fuzz(func(t *testing.T, text string) {
		before, beforeErr := parseStalled(text)
		after, afterErr := parseStalled(text + "\nfull avg10=0.00 total=7\n")
		if before != after || (beforeErr == nil) != (afterErr == nil) {
			t.Fatalf("the full line turned %v, %v into %v, %v", before, beforeErr, after, afterErr)
		}
	})
}
