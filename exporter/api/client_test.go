package api

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestStatusComesThroughWhole(t *testing.T) {
	for _, workloads := range [][]event.WorkloadStatus{{}, {
		{Workload: event.Workload{Cgroup: "/a\n\"\x1b"}, OOMEvents: 1, Memory: &event.Memory{UsageBytes: new(uint64(0))}},
		{Workload: event.Workload{Cgroup: "/b"}, Pressure: &event.PressureStatus{Levels: &event.Levels{Low: 2}}},
	}} {
		want := &event.Status{
			Node: "n1", Warnings: []string{"}"}, Workloads: workloads,
			Sources: []event.SourceStatus{{Signal: event.SignalOOMKill, Up: true}},
		}
		got, err := clientOf(t, daemonFunc(func() (*event.Status, error) { return want, nil }), nil).Status(t.Context())
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}
}

func TestNotReadyGivesTheCause(t *testing.T) {
	_, err := clientOf(t, daemonFunc(func() (*event.Status, error) { return nil, errors.New("attaching") }), nil).Status(t.Context())
	expectError(t, err, "(attaching)")
	if !errors.Is(err, ErrNotReady) {
		t.Errorf("got %v, want ErrNotReady", err)
	}
}

func TestNoSocketAndAStaleOneMeanNoDaemon(t *testing.T) {
	stale := socketPath(t)
	listener := mustListen(t, stale, "").(*net.UnixListener)
	listener.SetUnlinkOnClose(false)
	must(t, listener.Close())
	for _, path := range []string{socketPath(t), stale} {
		_, _, err := NewClient(path).Head(t.Context())
		expectError(t, err, path+": start one")
		if !errors.Is(err, ErrNoDaemon) {
			t.Errorf("got %v, want ErrNoDaemon", err)
		}
	}
}

func TestHead(t *testing.T) {
	id, last, err := clientOf(t, nil, streamOf("s", 7)).Head(t.Context())
	if id != "s" || last != 7 || err != nil {
		t.Errorf("got %q, %d, %v", id, last, err)
	}
}

func readSeqs(t *testing.T, client *Client, after uint64) (seqs []uint64, err error) {
	err = client.Events(t.Context(), after, false, func(e *event.Event) error {
		seqs = append(seqs, e.Seq)
		return nil
	})
	return seqs, err
}

func TestEventsAfter(t *testing.T) {
	client := clientOf(t, nil, streamOf("s", 3))
	for after, want := range map[uint64][]uint64{0: {1, 2, 3}, 2: {3}, 3: nil, 1<<64 - 1: nil} {
		if got, err := readSeqs(t, client, after); err != nil || !slices.Equal(got, want) {
			t.Errorf("after %d: %v, %v", after, got, err)
		}
	}
}

func TestAStreamThatBreaksOffIsAnError(t *testing.T) {
	stream := streamOf("s", 2)
	stream.failure = errors.New("input/output error")
	got, err := readSeqs(t, clientOf(t, nil, stream), 0)
	expectError(t, err, "broke off")
	if !slices.Equal(got, []uint64{1, 2}) {
		t.Errorf("before the break came %v", got)
	}
}

func TestAStoppedDaemonIsAnErrorToAFollower(t *testing.T) {
	path := socketPath(t)
	stop := start(t, mustListen(t, path, ""), nil, streamOf("s", 1))
	expectError(t, NewClient(path).Events(t.Context(), 0, true, func(*event.Event) error {
		stop()
		return nil
	}), "broke off")
}

func TestBadRequestsAreExplained(t *testing.T) {
	client := clientOf(t, nil, streamOf("s", 1))
	for _, c := range []struct{ method, target, text string }{
		{http.MethodGet, "/v1/events?after=-1", "is not a seq"},
		{http.MethodGet, "/v1/events?after=18446744073709551616", "is not a seq"},
		{http.MethodGet, "/v1/events?follow=yes", "neither true nor false"},
		{http.MethodGet, "/v1/events?since=1h", "unknown parameter"},
		{http.MethodGet, "/v1/events?after=%zz", "bad query"},
		{http.MethodPost, "/v1/events", "405"},
		{http.MethodGet, "/debug/pprof/", "404"},
	} {
		reply, err := client.request(t.Context(), c.method, c.target)
		if err == nil {
			must(t, reply.Body.Close())
		}
		expectError(t, err, c.text)
	}
}
