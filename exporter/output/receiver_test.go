package output

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

// roundTripper stands in for the network, so that time can be synctest's.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func reply(status int, header http.Header) *http.Response {
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader("no route for " + secret))}
}

func newReceiver(address Address, transport roundTripper) (*Receiver, *strings.Builder) {
	logged := &strings.Builder{}
	r := NewReceiver(ReceiverOptions{Address: address, Judge: Judge, Log: zerolog.New(logged)})
	if transport != nil {
		r.transport = transport
	}
	return r, logged
}

func send(t *testing.T, r *Receiver, seq uint64) {
	t.Helper()
	if err := r.Send(t.Context(), Message{Body: []byte("{}"), Seq: seq}); err != nil {
		t.Fatal(err)
	}
}

var secretAddress = Address{URL: "https://" + secret + ".invalid/" + secret}

func TestAMessageIsSentAgainUntilItIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var times []time.Time
		var r *Receiver
		r, logged := newReceiver(secretAddress, func(request *http.Request) (*http.Response, error) {
			times = append(times, time.Now())
			if body, _ := io.ReadAll(request.Body); string(body) != "{}" || (r.Err() == nil) != (len(times) == 1) {
				t.Errorf("attempt %d has the body %q, after the error %v", len(times), body, r.Err())
			}
			switch len(times) {
			case 1:
				return nil, errors.New("cannot reach " + request.URL.String())
			case 2:
				<-request.Context().Done()
				return nil, request.Context().Err()
			case 3:
				return reply(429, http.Header{"Retry-After": {"120"}}), nil
			}
			return reply(204, nil), nil
		})
		send(t, r, 1)
		if len(times) != 4 || times[2].Sub(times[1]).Truncate(time.Second) != timeout || times[3].Sub(times[2]).Truncate(time.Second) != 2*time.Minute {
			t.Errorf("the attempts were at %v", times)
		}
		if r.Err() != nil || r.Drops() != 0 {
			t.Errorf("%v, and %d drops", r.Err(), r.Drops())
		}
		if text := logged.String(); strings.Count(text, "\n") != 2 || !strings.Contains(text, "delivered again") || strings.Contains(text, secret) {
			t.Errorf("want a line for the outage, one for its end, and no secret:\n%s", text)
		}
	})
}

func TestARefusalIsCountedAndLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := 0
		r, logged := newReceiver(secretAddress, func(*http.Request) (*http.Response, error) {
			requests++
			return reply(413, nil), nil
		})
		send(t, r, 1)
		send(t, r, 40)
		time.Sleep(61 * time.Second)
		send(t, r, 41)
		said := fmt.Sprint(logged, r.Err())
		if requests != 3 || r.Drops() != 3 || strings.Count(said, "\n") != 2 || !strings.Contains(said, "event 41 is dropped (3 so far)") || strings.Contains(said, secret) {
			t.Errorf("%d requests, %d drops, and:\n%s", requests, r.Drops(), said)
		}
	})
}

func TestAWrongSetupHoldsTheEventUntilItIsMended(t *testing.T) {
	for _, status := range []int{301, 401, 403, 404, 405, 407, 410, 415} {
		synctest.Test(t, func(t *testing.T) {
			mended := time.Now().Add(24 * time.Hour)
			r, logged := newReceiver(secretAddress, func(*http.Request) (*http.Response, error) {
				if time.Now().Before(mended) {
					return reply(status, nil), nil
				}
				return reply(200, nil), nil
			})
			time.AfterFunc(time.Hour, func() {
				if said := fmt.Sprint(r.Err()); !r.Blocked() || !strings.Contains(said, "blocked at event 7") || strings.Contains(said, secret) {
					t.Errorf("%d: blocked is %t, with %s", status, r.Blocked(), said)
				}
			})
			send(t, r, 7)
			if late := time.Since(mended); late < 0 || late > 30*time.Second || r.Drops() != 0 || r.Blocked() || r.Err() != nil {
				t.Errorf("%d: returned %s after the mending, with %d drops and %v", status, late, r.Drops(), r.Err())
			}
			if text := logged.String(); strings.Count(text, "\n") != 2 || strings.Contains(text, secret) {
				t.Errorf("want a line for the block, one for its end, and no secret:\n%s", text)
			}
		})
	}
}

func TestAStandInTellsABadEventFromAWrongSetup(t *testing.T) {
	for name, test := range map[string]struct {
		statuses []int
		// sent has an e for each request with the event, and an s for each with its stand-in.
		sent  string
		drops uint64
	}{
		"a good event":               {[]int{200}, "e", 0},
		"a bad event":                {[]int{400, 200}, "es", 1},
		"a wrong setup":              {[]int{400, 400, 400, 400, 200}, "esese", 0},
		"mended between the two":     {[]int{400, 400, 400, 200, 200}, "esese", 0},
		"a bad event behind a block": {[]int{401, 400, 200, 400}, "eese", 1},
		"an outage for the stand-in": {[]int{400, 503, 400, 200}, "eses", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var sent []byte
			r, _ := newReceiver(secretAddress, func(request *http.Request) (*http.Response, error) {
				body, _ := io.ReadAll(request.Body)
				sent = append(sent, body...)
				return reply(test.statuses[len(sent)-1], nil), nil
			})
			err := r.Send(t.Context(), Message{Body: []byte("e"), StandIn: func() []byte { return []byte("s") }})
			if err != nil || string(sent) != test.sent || r.Drops() != test.drops || r.Blocked() {
				t.Errorf("%s: sent %s, with %d drops and %v", name, sent, r.Drops(), r.Err())
			}
		})
	}
}

func TestAStopIsNeitherADeliveryNorADrop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, logged := newReceiver(secretAddress, func(request *http.Request) (*http.Response, error) {
			<-request.Context().Done()
			return nil, request.Context().Err()
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := r.Send(ctx, Message{Seq: 1}); err == nil || r.Drops() != 0 || logged.Len() != 0 {
			t.Errorf("got %v, %d drops and the log %q", err, r.Drops(), logged)
		}
	})
}

func TestEventsWaitWhileTheURLFileIsReplaced(t *testing.T) {
	file := fileWith(t, "https://example.invalid/old")
	synctest.Test(t, func(t *testing.T) {
		var paths []string
		r, _ := newReceiver(Address{File: file}, func(request *http.Request) (*http.Response, error) {
			paths = append(paths, request.URL.Path)
			return reply(200, nil), nil
		})
		send(t, r, 1)
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Minute, func() { _ = os.WriteFile(file, []byte("https://example.invalid/new"), 0o600) })
		send(t, r, 1)
		if !slices.Equal(paths, []string{"/old", "/new"}) {
			t.Errorf("posted to %v", paths)
		}
	})
}

func serve(t *testing.T, start func(*httptest.Server), handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(server)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestTheRequest(t *testing.T) {
	requests := make(chan *http.Request, 1)
	host := serve(t, (*httptest.Server).Start, func(_ http.ResponseWriter, r *http.Request) { requests <- r })
	r, _ := newReceiver(Address{URL: "http://bob:p%40ss@" + host + "/a%2Fb?c=d"}, nil)
	if err := r.Send(t.Context(), Message{Header: http.Header{"X-Tenant": {"shop"}, "Host": {"logs"}}}); err != nil {
		t.Fatal(err)
	}
	got := <-requests
	user, password, _ := got.BasicAuth()
	if got.Method != "POST" || got.RequestURI != "/a%2Fb?c=d" || user+" "+password != "bob p@ss" || got.Host != "logs" ||
		got.Header.Get("X-Tenant") != "shop" || got.Header.Get("Content-Type") != "application/json" || !strings.HasPrefix(got.UserAgent(), "oomwhy/") {
		t.Errorf("got %+v", got)
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		var requests atomic.Int32
		host := serve(t, (*httptest.Server).Start, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			http.Redirect(w, r, "/moved/"+secret, status)
		})
		r, logged := newReceiver(Address{URL: "http://" + host}, nil)
		err := r.attempt(t.Context(), Message{})
		if said := fmt.Sprint(logged, err); requests.Load() != 1 || !is[Misconfiguration](err) || !strings.Contains(said, "no redirect") || strings.Contains(said, secret) {
			t.Errorf("%d: %d requests, %d drops, and %s", status, requests.Load(), r.Drops(), said)
		}
	}
}

func TestAFailedConnectionIsExplainedWithoutTheURL(t *testing.T) {
	plain, secure := (*httptest.Server).Start, (*httptest.Server).StartTLS
	answer := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, text)
			conn.Close()
		}
	}
	outdated := func(server *httptest.Server) {
		server.TLS = &tls.Config{MaxVersion: tls.VersionTLS11, MinVersion: tls.VersionTLS10}
		server.StartTLS()
	}
	for want, base := range map[string]string{
		"does not speak TLS":          "https://" + serve(t, plain, nil),
		"no authority":                "https://" + serve(t, secure, nil),
		"alert tls: protocol version": "https://" + serve(t, outdated, nil),
		"closed the connection":       "http://" + serve(t, plain, answer("")),
		"no answer in HTTP/1.1":       "http://" + serve(t, plain, answer(secret+"\r\n\r\n")),
	} {
		r, _ := newReceiver(Address{URL: base + "/" + secret}, nil)
		err := r.attempt(t.Context(), Message{})
		if err == nil || is[Refusal](err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestErrorsThatNameTheHostAreReworded(t *testing.T) {
	for want, err := range map[string]error{
		"receiver: DNS does not know": &net.OpError{Op: "dial", Err: &net.DNSError{Name: secret, IsNotFound: true}},
		"proxy: the lookup":           &net.OpError{Op: "proxyconnect", Err: &net.DNSError{Name: secret}},
		"another host name":           &tls.CertificateVerificationError{Err: x509.HostnameError{Host: secret}},
		"has expired":                 &tls.CertificateVerificationError{Err: x509.CertificateInvalidError{Reason: x509.Expired}},
		"proxy answered 403":          proxyRefusal(403),
		"within 30s":                  context.DeadlineExceeded,
	} {
		if got := describeNoReply(err).Error(); !strings.Contains(got, want) || strings.Contains(got, secret) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
