package output

import (
	"errors"
	"net/http"
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "1.5": 1500 * time.Millisecond, "99999999999999999999": time.Hour, "Inf": time.Hour,
		"Fri, 02 Jan 2026 03:05:35 GMT": 90 * time.Second, "Fri, 02 Jan 2099 03:04:05 GMT": time.Hour, "Fri, 02 Jan 2026 03:00:00 GMT": 0,
		"": 0, "0": 0, "-5": 0, "NaN": 0, "soon": 0,
	} {
		err := Judge(Reply{Status: 429, Header: http.Header{"Retry-After": {value}, "Date": {"Fri, 02 Jan 2026 03:04:05 GMT"}}})
		var got time.Duration
		if postponement, ok := errors.AsType[postponement](err); ok {
			got = postponement.RetryAfter()
		}
		if err == nil || got != want {
			t.Errorf("%q gives a pause of %s and %v, want %s", value, got, err, want)
		}
	}
}
