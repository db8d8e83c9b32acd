package api

import (
	"strings"
	"testing"
	"time"
)

func TestSearchParameters(t *testing.T) {
	names := []string{"after", "since", "until", "kind", "mention"}
	after, sieve, err := parseSieve("after=4&since=2026-01-02T03:04:05Z&kind=gap&kind=pressure&mention=api", names...)
	if err != nil || after != 4 || !sieve.Since.Equal(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)) || len(sieve.Kinds) != 2 || sieve.Mentions[0] != "api" {
		t.Errorf("got %d, %+v, %v", after, sieve, err)
	}
	for query, want := range map[string]string{"until=1h": "is not a time", "after=x": "is not a seq", "follow=true": `unknown parameter "follow"`, "%": "bad query"} {
		if _, _, err := parseSieve(query, names...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", query, err, want)
		}
	}
}
