package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Warning is a Kubernetes Event of that type on a pod.
type Warning struct {
	// Name is the Event's own, unique in the Namespace.
	Name                   string
	Namespace, Pod, PodUID string
	Node                   string
	Reason, Message        string
	// Count is how often it happened from First to Last.
	Count       int32
	First, Last time.Time
}

// PutWarning creates the Event or brings it up to date, so it is safe to
// repeat after a failure. Exists says which of the two to try first.
func (c *Client) PutWarning(ctx context.Context, warning Warning, exists bool) error {
	first, second, wrongGuess := c.createWarning, c.updateWarning, http.StatusConflict
	if exists {
		first, second, wrongGuess = second, first, http.StatusNotFound
	}
	err := first(ctx, &warning)
	if refusal, ok := errors.AsType[*StatusError](err); ok && refusal.Code == wrongGuess {
		return second(ctx, &warning)
	}
	return err
}

type object = map[string]any

func (c *Client) createWarning(ctx context.Context, w *Warning) error {
	return c.write(ctx, http.MethodPost, w.collection(), object{
		"apiVersion": "v1", "kind": "Event", "type": "Warning",
		"metadata":       object{"namespace": w.Namespace, "name": w.Name},
		"involvedObject": object{"apiVersion": "v1", "kind": "Pod", "namespace": w.Namespace, "name": w.Pod, "uid": w.PodUID},
		"source":         object{"component": "oomwhy", "host": w.Node},
		"reason":         w.Reason, "message": w.Message, "count": w.Count,
		"firstTimestamp": timestamp(w.First), "lastTimestamp": timestamp(w.Last),
		"reportingComponent": "oomwhy", "reportingInstance": w.Node,
	})
}

func (c *Client) updateWarning(ctx context.Context, w *Warning) error {
	return c.write(ctx, http.MethodPatch, w.collection()+"/"+url.PathEscape(w.Name),
		object{"message": w.Message, "count": w.Count, "lastTimestamp": timestamp(w.Last)})
}

func (w *Warning) collection() string {
	return "/api/v1/namespaces/" + url.PathEscape(w.Namespace) + "/events"
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (c *Client) write(ctx context.Context, method, path string, body object) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	response, err := c.call(ctx, method, path, body)
	if err != nil {
		return err
	}
	// The write has succeeded. Reading the answer only lets the connection be used again.
	_, _ = io.CopyN(io.Discard, response.Body, maxObjectBytes)
	return response.Body.Close()
}
