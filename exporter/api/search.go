package api

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
)

const searchPath = "/v1/search"

// Search is Events, without following, that may leave out what the sieve stops.
func (c *Client) Search(ctx context.Context, after uint64, sieve journal.Sieve, yield func(*event.Event) error) error {
	if sieve.IsZero() {
		return c.Events(ctx, after, false, yield)
	}
	query := url.Values{"after": {strconv.FormatUint(after, 10)}, "mention": sieve.Mentions}
	setTime(query, "since", sieve.Since)
	setTime(query, "until", sieve.Until)
	for _, kind := range sieve.Kinds {
		query.Add("kind", string(kind))
	}
	reply, err := c.request(ctx, http.MethodGet, searchPath+"?"+query.Encode())
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return c.readEvents(ctx, reply.Body, false, yield)
}

func setTime(query url.Values, name string, at time.Time) {
	if !at.IsZero() {
		query.Set(name, at.UTC().Format(time.RFC3339Nano))
	}
}

// parseSieve reads a query that may have the parameters named, and no others.
func parseSieve(raw string, names ...string) (after uint64, sieve journal.Sieve, err error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return 0, sieve, fmt.Errorf("bad query: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(names, name) {
			return 0, sieve, fmt.Errorf("unknown parameter %q: this route takes %q", name, names)
		}
	}
	for name, at := range map[string]*time.Time{"since": &sieve.Since, "until": &sieve.Until} {
		if query.Has(name) && at.UnmarshalText([]byte(query.Get(name))) != nil {
			return 0, sieve, fmt.Errorf("%s=%q is not a time: write it as 2026-01-02T03:04:05Z", name, query.Get(name))
		}
	}
	sieve.Mentions = query["mention"]
	for _, kind := range query["kind"] {
		sieve.Kinds = append(sieve.Kinds, event.Kind(kind))
	}
	after, _, err = parseQuery(url.Values{"after": query["after"]}.Encode())
	return after, sieve, err
}

func (h *eventsHandler) search(w http.ResponseWriter, r *http.Request) {
	after, sieve, err := parseSieve(r.URL.RawQuery, "after", "since", "until", "kind", "mention")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	h.serve(w, r, false, func(yield func(*event.Event) error) error { return h.stream.Search(r.Context(), after, sieve, yield) })
}
