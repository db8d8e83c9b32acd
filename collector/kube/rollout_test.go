package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestADaemonSetIsAwaitedUntilEachNodeIsReady(t *testing.T) {
	const seen = `{"metadata": {"generation": 1}, "status": {"observedGeneration": 1, "desiredNumberScheduled": %d, "numberReady": %d}}`
	for _, c := range []struct {
		answer, state string
		code          int
		done          bool
	}{
		{fmt.Sprintf(seen, 3, 3), "3 of 3 nodes", 200, true},
		{fmt.Sprintf(seen, 0, 0), "0 of 0 nodes", 200, true},
		{fmt.Sprintf(seen, 3, 2), "2 of 3 nodes", 200, false},
		{`{"metadata": {"generation": 1}, "status": {"desiredNumberScheduled": 0, "numberReady": 0}}`, "not seen", 200, false},
		{`{}`, "not seen", 200, false},
		{`<html>`, "cannot be read", 200, false},
		{`{"message": "not yet"}`, "403 Forbidden: not yet", 403, false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/apis/apps/v1/namespaces/ops/daemonsets/unpin" {
				t.Errorf("asked for %s", r.URL)
			}
			w.WriteHeader(c.code)
			fmt.Fprint(w, c.answer)
		}))
		client, err := NewClient(Config{Server: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var state string
		err = client.AwaitDaemonSet(ctx, "ops", "unpin", func(s string) {
			state = s
			cancel()
		})
		if !strings.Contains(state, c.state) || (err == nil) != c.done || !c.done && !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %q and %v, want %q and done %t", c.answer, state, err, c.state, c.done)
		}
		server.Close()
	}
}

func TestADaemonSetIsDeletedAfterTheWaitWasInterrupted(t *testing.T) {
	asked := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked <- r.Method + " " + r.URL.Path }))
	defer server.Close()
	client, err := NewClient(Config{Server: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := client.DeleteDaemonSet(ctx, "ops", "unpin"); err != nil || <-asked != "DELETE /apis/apps/v1/namespaces/ops/daemonsets/unpin" {
		t.Errorf("it was not deleted: %v", err)
	}
}
