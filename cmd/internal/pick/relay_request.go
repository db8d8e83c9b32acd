package pick

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// LongestFollow ends every request. A runtime does not stop a command whose kubectl has gone, so it must stop by itself.
	LongestFollow = 5 * time.Minute
	// Heartbeat is how often a node that is followed shows that it is there.
	Heartbeat = 5 * time.Second
)

// Request says which events a node is to send.
type Request struct {
	Filter
	// After leaves out the events up to it, if the node still has that stream.
	After Cursor `json:"after,omitzero"`
	// Last, if set, keeps only so many of the past events.
	Last *int `json:"last,omitempty"`
	// Follow goes on with new events for LongestFollow.
	Follow bool `json:"follow,omitempty"`
	// History adds the stored need of the workloads that pass the filter.
	History bool `json:"history,omitempty"`
	// Latest asks for only the latest kill, or else the latest event.
	Latest bool `json:"latest,omitempty"`
	// Explain asks for the event with this seq and for what its post-mortem shows beside it, whatever the filter.
	Explain uint64 `json:"explain,omitempty"`
}

// Cursor is a place in a node's stream.
type Cursor struct {
	StreamID string `json:"stream_id"`
	Seq      uint64 `json:"seq"`
}

// Covers says whether e is at the cursor or before it.
func (c Cursor) Covers(e *event.Event) bool { return e.StreamID == c.StreamID && e.Seq <= c.Seq }

// Advance moves to another cursor, unless that is an earlier place in the same stream.
func (c *Cursor) Advance(to Cursor) {
	if to.StreamID != c.StreamID || to.Seq > c.Seq {
		*c = to
	}
}

// ParseRequest reads a request's JSON.
func ParseRequest(text string) (r Request, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		return r, fmt.Errorf("this version of oomwhy does not understand the plugin's request: %w", err)
	}
	if r.Last != nil && *r.Last < 0 {
		return r, fmt.Errorf("the request asks for the last %d events", *r.Last)
	}
	return r, nil
}
