package exporter

import (
	"compress/gzip"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestRoutes(t *testing.T) {
	well := routes(Options{Version: "<1>"}, daemonWith(fullSnapshot()))
	starting := routes(Options{}, &fakeDaemon{
		snapshot: func(context.Context) (*event.Snapshot, error) { return nil, errors.New("restoring") },
		unready:  errors.New("attaching"),
	})
	hung := routes(Options{}, &fakeDaemon{unhealthy: errors.New("the loop is stuck")})
	for _, c := range []struct {
		handler http.Handler
		path    string
		code    int
		text    string
	}{
		{well, "/", 200, "Version &lt;1&gt;"},
		{well, "/-/ready", 200, "is ready"},
		{well, "/v1/status", 404, ""},
		{well, "/v1/events", 404, ""},
		{well, "/debug/pprof/", 404, ""},
		{starting, "/-/healthy", 200, "is healthy"},
		{starting, "/-/ready", 503, "attaching"},
		{starting, "/metrics", 503, "restoring"},
		{hung, "/-/healthy", 503, "the loop is stuck"},
	} {
		if reply := get(c.handler, c.path, ""); reply.Code != c.code || !strings.Contains(reply.Body.String(), c.text) {
			t.Errorf("%s: %d %q, want %d with %q", c.path, reply.Code, reply.Body, c.code, c.text)
		}
	}
}

func TestLargeScrapesAreCompressedOnRequest(t *testing.T) {
	handler := routes(Options{}, daemonWith(nodeOf(compressFrom)))
	want := only(samples(t, get(handler, "/metrics", "").Body), "oomwhy")
	for _, accept := range []string{"gzip", "br, GZIP ; q=0.5"} {
		reply := get(handler, "/metrics", accept)
		unzipped, err := gzip.NewReader(reply.Body)
		if err != nil || reply.Header().Get("Content-Encoding") != "gzip" {
			t.Fatalf("%q: %v, headers %v", accept, err, reply.Header())
		}
		if diff := cmp.Diff(want, only(samples(t, unzipped), "oomwhy")); diff != "" {
			t.Errorf("%q: -plain +gzip:\n%s", accept, diff)
		}
	}
	for _, accept := range []string{"identity", "gzip;q=0", "gzip;q=x", "x-gzip2"} {
		if coding := get(handler, "/metrics", accept).Header().Get("Content-Encoding"); coding != "" {
			t.Errorf("%q got %s", accept, coding)
		}
	}
	if coding := get(routes(Options{}, daemonWith(nodeOf(1))), "/metrics", "gzip").Header().Get("Content-Encoding"); coding != "" {
		t.Errorf("a small scrape got %s", coding)
	}
}

func TestScrapesAreCappedAndTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := routes(Options{}, &fakeDaemon{snapshot: func(ctx context.Context) (*event.Snapshot, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}})
		codes := make(chan int)
		for range maxScrapes {
			go func() { codes <- get(handler, "/metrics", "").Code }()
		}
		synctest.Wait()
		if code := get(handler, "/metrics", "").Code; code != http.StatusTooManyRequests {
			t.Errorf("a scrape over the cap got %d", code)
		}
		if code := get(handler, "/-/healthy", "").Code; code != http.StatusOK {
			t.Errorf("the health check got %d", code)
		}
		for range maxScrapes {
			if code := <-codes; code != http.StatusServiceUnavailable {
				t.Errorf("a scrape of a hung daemon got %d", code)
			}
		}
		if code := get(handler, "/metrics", "").Code; code != http.StatusServiceUnavailable {
			t.Errorf("with the slots free again, a scrape got %d", code)
		}
	})
}
