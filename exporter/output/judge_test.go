package output

import (
	"net/http"
	"strings"
	"testing"
)

func outcome(err error) string {
	switch {
	case err == nil:
		return "taken"
	case is[Refusal](err):
		return "dropped"
	case is[Misconfiguration](err):
		return "blocked"
	}
	return "again"
}

func TestWhatEachStatusMeans(t *testing.T) {
	for want, statuses := range map[string][]int{
		"taken":   {200, 202, 204},
		"again":   {408, 425, 429, 500, 502, 503, 504, 522},
		"blocked": {301, 302, 307, 308, 401, 402, 403, 404, 405, 406, 407, 410, 414, 415, 421, 426, 431, 451, 499, 501, 505},
		"dropped": {400, 409, 413, 422},
	} {
		for _, status := range statuses {
			err := Judge(Reply{Status: status})
			if outcome(err) != want || want == "blocked" && !strings.Contains(err.Error(), "; ") {
				t.Errorf("%d is %s (%v), want %s, and a fix if that is blocked", status, outcome(err), err, want)
			}
		}
	}
}

func TestABadRequestThatIsAboutTheSetup(t *testing.T) {
	const plainHTTP = "Client sent an HTTP request to an HTTPS server.\n"
	for body, want := range map[string]string{
		"no_text": "blocked", "user_not_found\n": "blocked", plainHTTP: "blocked",
		"invalid_payload": "dropped", "no_text in " + secret: "dropped", `bad event {"stream_id":"s","command":"` + plainHTTP: "dropped",
	} {
		if err := Judge(Reply{Status: 400, Body: []byte(body)}); outcome(err) != want {
			t.Errorf("%q is %s, want %s", body, outcome(err), want)
		}
	}
	if err := Judge(Reply{Status: 400, Header: http.Header{"Www-Authenticate": {"Bearer"}}}); outcome(err) != "blocked" {
		t.Errorf("a challenge is %s", outcome(err))
	}
}

func TestAProxysRefusalBlocksAndItsOutageDoesNot(t *testing.T) {
	for status, want := range map[int]string{403: "blocked", 407: "blocked", 502: "again"} {
		if err := describeNoReply(proxyRefusal(status)); outcome(err) != want || !strings.Contains(err.Error(), "HTTPS_PROXY") {
			t.Errorf("%d is %s (%v), want %s", status, outcome(err), err, want)
		}
	}
}

func TestOnlySlacksOwnWordsAreQuoted(t *testing.T) {
	for body, quoted := range map[string]bool{"channel_is_archived": true, "no route for /" + secret: false} {
		if err := Judge(Reply{Status: 410, Body: []byte(body)}); strings.Contains(err.Error(), body) != quoted {
			t.Errorf("%q gives %v", body, err)
		}
	}
}
