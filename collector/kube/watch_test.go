package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

// script is an API server played by the test, on synctest's clock.
type script struct {
	t        *testing.T
	requests chan *http.Request
	answers  chan *http.Response
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	s.requests <- r
	select {
	case answer := <-s.answers:
		return answer, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

// answer waits for a request for a version, "0" being a list, and lets Pods act on the answer.
func (s *script) answer(version string, code int, body string) {
	s.t.Helper()
	query := (<-s.requests).URL.Query()
	if query.Get("resourceVersion") != version || query.Has("watch") == (version == "0") || query.Get("fieldSelector") != "spec.nodeName=n1" {
		s.t.Fatalf("got the query %v, want version %s", query, version)
	}
	s.answers <- &http.Response{StatusCode: code, Header: http.Header{"Retry-After": {"20"}}, Body: io.NopCloser(strings.NewReader(body))}
	synctest.Wait()
}

func play(t *testing.T, test func(*testing.T, *script, *Pods)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{t, make(chan *http.Request, 100), make(chan *http.Response)}
		client := &Client{config: Config{Server: "http://script", Node: "n1"}, http: &http.Client{Transport: s}}
		pods := NewPods(client, zerolog.Nop())
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go pods.Run(ctx)
		test(t, s, pods)
	})
}

func podJSON(uid, name, version, hash string) string {
	return fmt.Sprintf(`{"metadata": {"uid": %q, "name": %q, "resourceVersion": %q,
		"annotations": {"kubernetes.io/config.mirror": %[4]q, "kubernetes.io/config.hash": %[4]q}}}`, uid, name, version, hash)
}

func listJSON(version string, pods ...string) string {
	return fmt.Sprintf(`{"kind": "PodList", "metadata": {"resourceVersion": %q}, "items": [%s]}`, version, strings.Join(pods, ","))
}

func change(kind, object string) string {
	return fmt.Sprintf(`{"type": %q, "object": %s}`, kind, object)
}

func expect(t *testing.T, pods *Pods, names map[string]string) {
	t.Helper()
	for uid, want := range names {
		if pod := pods.Find(uid); (pod == nil) != (want == "") || pod != nil && pod.Name != want {
			t.Errorf("pod %s is %+v, want %q", uid, pod, want)
		}
	}
}

func TestPodsFollowTheServer(t *testing.T) {
	play(t, func(t *testing.T, s *script, pods *Pods) {
		s.answer("0", 200, listJSON("5", podJSON("a", "api", "1", ""), podJSON("b", "batch", "2", ""), podJSON("m1", "etcd", "3", "hash")))
		s.answer("5", 200, change("ADDED", podJSON("m2", "etcd", "6", "hash"))+change("DELETED", podJSON("m1", "etcd", "7", "hash"))+
			change("ADDED", podJSON("c", "impostor", "8", "a"))+change("BOOKMARK", podJSON("", "", "9", "")))
		expect(t, pods, map[string]string{"a": "api", "b": "batch", "hash": "etcd", "m1": "etcd", "": ""})

		s.answer("9", 200, change("ERROR", `{"code": 410}`))
		if err := pods.Err(); err != nil {
			t.Errorf("an expired version is no trouble, got %v", err)
		}
		s.answer("0", 200, listJSON("20", podJSON("a", "api", "1", ""), podJSON("m2", "etcd", "6", "hash")))
		expect(t, pods, map[string]string{"b": "batch"})
		time.Sleep(keepDeleted)
		expect(t, pods, map[string]string{"a": "api", "b": "", "hash": "etcd", "m1": ""})
	})
}

func TestTroubleIsReportedAndBackedOffFrom(t *testing.T) {
	play(t, func(t *testing.T, s *script, pods *Pods) {
		s.answer("0", 200, listJSON("5", podJSON("a", "api", "1", "")))
		for _, failure := range []struct {
			version    string
			code       int
			body, want string
			quiet      time.Duration
		}{
			{"5", 429, "", "429", 19 * time.Second},
			{"5", 503, "<html>", "503", 19 * time.Second},
			{"5", 403, `{"message": "pods is forbidden"}`, "pods is forbidden; grant", 19 * time.Second},
			{"5", 200, `{"type": "ADDED", "obj`, "read the watch", 7 * time.Second},
			{"0", 200, `{"items": [{"x": "` + strings.Repeat("x", maxObjectBytes+9000), "larger than", 15 * time.Second},
			{"0", 200, `{"items": null}`, "no resourceVersion", 31 * time.Second},
			{"0", 200, `[]`, "expected", 59 * time.Second},
		} {
			s.answer(failure.version, failure.code, failure.body)
			if err := pods.Err(); err == nil || !strings.Contains(err.Error(), failure.want) {
				t.Errorf("got %v, want %q", err, failure.want)
			}
			if time.Sleep(failure.quiet); len(s.requests) > 0 {
				t.Errorf("asked again within %v of %q", failure.quiet, failure.want)
			}
		}
		expect(t, pods, map[string]string{"a": "api"})
		s.answer("0", 200, listJSON("6"))
		s.answer("6", 200, "")
		if err := pods.Err(); err != nil {
			t.Errorf("got %v after recovery", err)
		}
	})
}

func TestPodsAreBounded(t *testing.T) {
	pods := NewPods(nil, zerolog.Nop())
	for n := range maxPods + 1 {
		pods.put(&Pod{UID: fmt.Sprint(n), hash: fmt.Sprint("hash", n)})
	}
	if len(pods.live) != maxPods || pods.Err() == nil {
		t.Errorf("%d pods and error %v", len(pods.live), pods.Err())
	}
	pods.remove(func(string) bool { return true })
	if len(pods.deleted) != maxDeleted || len(pods.static) != 0 || pods.Err() != nil {
		t.Errorf("%d deleted, %d static and error %v", len(pods.deleted), len(pods.static), pods.Err())
	}
}
