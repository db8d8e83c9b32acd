package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// rolloutPoll is how often AwaitDaemonSet asks.
const rolloutPoll = time.Second

// AwaitDaemonSet returns once a DaemonSet has a ready pod on each of its nodes, or with
// the context's error. It calls report with a sentence each time that the reason to wait changes.
// It outlasts refusals too, since a new account's rights take a moment to reach every API server.
func (c *Client) AwaitDaemonSet(ctx context.Context, namespace, name string, report func(string)) error {
	path := daemonSetPath(namespace, name)
	for last := ""; ; {
		state, done := c.rollout(ctx, path)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if state != last {
			report(state)
			last = state
		}
		if done {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(rolloutPoll):
		}
	}
}

func daemonSetPath(namespace, name string) string {
	return "/apis/apps/v1/namespaces/" + url.PathEscape(namespace) + "/daemonsets/" + url.PathEscape(name)
}

// DeleteDaemonSet deletes its pods too. It is made even if the context has ended.
func (c *Client) DeleteDaemonSet(ctx context.Context, namespace, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
	defer cancel()
	response, err := c.call(ctx, http.MethodDelete, daemonSetPath(namespace, name), nil)
	if err != nil {
		return fmt.Errorf("delete the DaemonSet %s: %w", name, err)
	}
	return response.Body.Close()
}

func (c *Client) rollout(ctx context.Context, path string) (state string, done bool) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var set struct {
		Metadata struct{ Generation int64 }
		Status   struct{ ObservedGeneration, DesiredNumberScheduled, NumberReady int64 }
	}
	response, err := c.call(ctx, http.MethodGet, path, nil)
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&set)
	}
	if err != nil {
		return fmt.Sprintf("The DaemonSet cannot be read: %v.", err), false
	}
	// Until its controller has seen it, a DaemonSet wants no nodes, which would pass for done.
	if set.Status.ObservedGeneration < max(set.Metadata.Generation, 1) {
		return "The DaemonSet's controller has not seen it yet.", false
	}
	ready, wanted := set.Status.NumberReady, set.Status.DesiredNumberScheduled
	return fmt.Sprintf("%d of %d nodes are done.", ready, wanted), ready >= wanted
}
