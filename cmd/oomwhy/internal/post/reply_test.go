package post

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/follow"
)

func TestWhichRepliesOfAWebhookAreFinal(t *testing.T) {
	for want, statuses := range map[string][]int{
		"taken":   {200, 202, 204},
		"again":   {407, 408, 425, 429, 500, 502, 503, 504, 522},
		"refused": {301, 302, 307, 308, 400, 401, 403, 404, 410, 413, 422, 501},
	} {
		for _, status := range statuses {
			got := "again"
			if err := JudgeWebhook(Reply{Status: status}); err == nil {
				got = "taken"
			} else if is[Refusal](err) {
				got = "refused"
			}
			if got != want {
				t.Errorf("%d is %s, want %s", status, got, want)
			}
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "1.5": 1500 * time.Millisecond, "99999999999999999999": time.Hour, "Inf": time.Hour,
		"Fri, 02 Jan 2026 03:05:35 GMT": 90 * time.Second, "Fri, 02 Jan 2099 03:04:05 GMT": time.Hour, "Fri, 02 Jan 2026 03:00:00 GMT": 0,
		"": 0, "0": 0, "-5": 0, "NaN": 0, "soon": 0,
	} {
		err := JudgeWebhook(Reply{Status: 429, Header: http.Header{"Retry-After": {value}, "Date": {"Fri, 02 Jan 2026 03:04:05 GMT"}}})
		var got time.Duration
		if postponement, ok := errors.AsType[follow.Postponement](err); ok {
			got = postponement.RetryAfter()
		}
		if err == nil || got != want {
			t.Errorf("%q gives a pause of %s and %v, want %s", value, got, err, want)
		}
	}
}

func TestOnlySlacksOwnWordsAreQuoted(t *testing.T) {
	for body, quoted := range map[string]bool{"channel_is_archived": true, "no route for /" + secret: false} {
		if err := JudgeWebhook(Reply{Status: 410, Body: []byte(body)}); strings.Contains(err.Error(), body) != quoted {
			t.Errorf("%q gives %v", body, err)
		}
	}
}
