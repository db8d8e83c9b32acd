package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	listTimeout = 2 * time.Minute
	// A watch is renewed after one to two times this, which also ends one that has silently died.
	watchTime = 5 * time.Minute
	// A watch that ends sooner than this does not reset the back-off.
	steadyAfter = 10 * time.Second
)

// Run lists the node's pods and follows their changes until ctx ends. It backs
// off from every failure and never gives up.
func (p *Pods) Run(ctx context.Context) {
	defer p.client.http.CloseIdleConnections()
	version, failures := "", 0
	for {
		began := time.Now()
		var err error
		if version == "" {
			version, err = p.list(ctx)
			p.markTried()
		}
		if err == nil {
			version, err = p.watch(ctx, version)
		}
		if ctx.Err() != nil {
			return
		}
		if refusal, ok := errors.AsType[*StatusError](err); ok && refusal.Code == http.StatusGone {
			version, err = "", nil // our place in the history has expired, which is routine
		}
		if err != nil {
			p.setErr(fmt.Errorf("follow the pods of node %s: %w", p.client.config.Node, err))
		} else if time.Since(began) >= steadyAfter {
			failures = 0
			continue
		}
		failures++
		select {
		case <-ctx.Done():
			return
		case <-time.After(APIBackoff.Pause(failures, err)):
		}
	}
}

func (p *Pods) get(ctx context.Context, query url.Values) (*http.Response, error) {
	query.Set("fieldSelector", "spec.nodeName="+p.client.config.Node)
	return p.client.call(ctx, http.MethodGet, "/api/v1/pods?"+query.Encode(), nil)
}

// list replaces the pods and returns the version to watch from.
func (p *Pods) list(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	// Version 0 is served from the server's cache. Without it, each node's list
	// can make etcd read every pod of the cluster.
	response, err := p.get(ctx, url.Values{"resourceVersion": {"0"}})
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	listed := map[string]bool{}
	version, err := newStream(response.Body).list(func(object *podObject) {
		if len(listed) < maxPods {
			listed[object.Metadata.UID] = true
		}
		p.put(object.pod())
	})
	if err != nil {
		return "", fmt.Errorf("read the list: %w", err)
	}
	p.remove(func(uid string) bool { return !listed[uid] })
	p.mu.Lock()
	p.listed = true
	p.mu.Unlock()
	return version, nil
}

// watch applies changes until the stream ends. It returns the version to go on
// from, or "" if the pods have to be listed again.
func (p *Pods) watch(ctx context.Context, version string) (string, error) {
	length := watchTime + rand.N(watchTime)
	ctx, cancel := context.WithTimeout(ctx, length+answerTimeout)
	defer cancel()
	response, err := p.get(ctx, url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {version},
		"timeoutSeconds": {strconv.Itoa(int(length.Seconds()))},
	})
	if err != nil {
		return version, err
	}
	defer response.Body.Close()
	p.setErr(nil)
	for changes := newStream(response.Body); ; {
		var change struct {
			Type   string
			Object json.RawMessage
		}
		if err := changes.decode(&change); errors.Is(err, io.EOF) {
			return version, nil
		} else if err != nil {
			return "", fmt.Errorf("read the watch: %w", err)
		}
		version, err = p.apply(change.Type, change.Object)
		if err != nil {
			return "", err
		}
	}
}

// apply makes one change and returns its version.
func (p *Pods) apply(kind string, raw json.RawMessage) (string, error) {
	if kind == "ERROR" {
		var status struct {
			Code    int
			Message string
		}
		if err := json.Unmarshal(raw, &status); err != nil {
			return "", fmt.Errorf("read the watch's error: %w", err)
		}
		return "", &StatusError{Code: status.Code, message: status.Message}
	}
	var object podObject
	if err := json.Unmarshal(raw, &object); err != nil {
		return "", fmt.Errorf("read a pod: %w", err)
	}
	switch kind {
	case "ADDED", "MODIFIED":
		p.put(object.pod())
	case "DELETED":
		// The deletion may be the first that is seen of the eviction.
		if pod := object.pod(); pod.Eviction != nil {
			p.put(pod)
		}
		p.remove(func(uid string) bool { return uid == object.Metadata.UID })
	}
	return object.Metadata.ResourceVersion, nil
}
