package kubeevents

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// server is an API server whose every answer the test gives.
type server struct {
	t     *testing.T
	calls chan call
	codes chan int
}

type call struct {
	method, path, body string
	Count              int
	Metadata           struct{ Name string }
}

func start(t *testing.T, offered ...*event.Event) (*server, *Poster) {
	s := &server{t, make(chan call, 100), make(chan int)}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := call{method: r.Method, path: r.URL.Path, body: string(body)}
		if err := json.Unmarshal(body, &got); err != nil {
			t.Error(err)
		}
		s.calls <- got
		select {
		case code := <-s.codes:
			w.WriteHeader(code)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(api.Close)
	client, err := kube.NewClient(kube.Config{Server: api.URL, Node: "n1"})
	if err != nil {
		t.Fatal(err)
	}
	poster := New(client, nil, "n1", zerolog.Nop())
	for _, e := range offered {
		poster.Offer(e)
	}
	var running sync.WaitGroup
	running.Go(func() { poster.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return s, poster
}

func (s *server) answer(method string, count, code int) call {
	s.t.Helper()
	got := <-s.calls
	if got.method != method || got.Count != count {
		s.t.Fatalf("got %+v, want %s with count %d", got, method, count)
	}
	s.codes <- code
	return got
}

func kill(pod string) *event.Event {
	return &event.Event{
		Kind: event.KindOOMKill, Seq: 7, Time: time.Unix(1_800_000_000, 0),
		Workload:   &event.Workload{Namespace: "shop", Pod: pod, PodUID: "uid-" + pod, Name: "app", QoS: event.QoSBurstable},
		Limitation: &event.Limitation{Reason: event.ReasonRequestExceeded, Message: "app was over its request."},
		Trigger:    &event.Process{Comm: "neighbour"},
		Sender:     &event.Process{Comm: "neighbour"},
		Consumers:  []event.Consumer{{Workload: event.Workload{Name: "neighbour"}}},
	}
}

func TestRepeatsShareOneEvent(t *testing.T) {
	s, poster := start(t, kill("api-0"), kill("api-0"))
	created := s.answer("POST", 2, 201)
	if created.path != "/api/v1/namespaces/shop/events" || strings.Contains(created.body, "neighbour") ||
		!strings.Contains(created.body, `"request_exceeded: app was over its request. More on node n1: oomwhy explain 7"`) {
		t.Errorf("got %+v", created)
	}
	poster.Offer(kill("api-0"))
	if patched := s.answer("PATCH", 3, 404); patched.path != created.path+"/"+created.Metadata.Name {
		t.Errorf("patched %s", patched.path)
	}
	s.answer("POST", 3, 201) // it had expired

	other := kill("api-0")
	other.Seq, other.Limitation.Reason = 8, event.ReasonLimitExceeded
	poster.Offer(other)
	if s.answer("POST", 1, 201).Metadata.Name == created.Metadata.Name {
		t.Error("another verdict took the same Event")
	}
	later := kill("api-0")
	later.Time = later.Time.Add(repeatWindow)
	poster.Offer(later)
	s.answer("POST", 1, 201)
}

func TestAFailedWriteIsRepeatedWithWhatCameSince(t *testing.T) {
	for _, code := range []int{302, 400, 401, 403, 404, 415, 429, 503} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			t.Parallel()
			s, poster := start(t, kill("api-0"))
			first := <-s.calls
			poster.Offer(kill("api-0"))
			s.codes <- code
			waitFor(t, func() bool { return poster.Err() != nil })
			if want := code != 429 && code != 503; poster.Blocked() != want || poster.Waiting() != 7 {
				t.Errorf("blocked is %t, want %t, and it waits from %d", poster.Blocked(), want, poster.Waiting())
			}
			if s.answer("POST", 2, 409).Metadata.Name != first.Metadata.Name { // the first had been stored after all
				t.Error("the retry would make a second Event")
			}
			s.answer("PATCH", 2, 200)
			<-poster.Progress()
			if poster.Drops() != 0 || poster.Blocked() {
				t.Errorf("%d drops, and %v", poster.Drops(), poster.Err())
			}
		})
	}
}

func waitFor(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain")
		}
	}
}

func TestARefusalIsCountedAndHoldsNothingUp(t *testing.T) {
	s, poster := start(t, kill("api-0"), kill("api-0"), kill("api-1"))
	s.answer("POST", 2, 422)
	if next := s.answer("POST", 1, 201); !strings.HasPrefix(next.Metadata.Name, "api-1.") || poster.Drops() != 2 {
		t.Errorf("got %+v and %d drops", next, poster.Drops())
	}
}

func TestAFailureLastsUntilAWriteSucceeds(t *testing.T) {
	s, poster := start(t, kill("api-0"), kill("api-1"), kill("api-2"))
	s.answer("POST", 1, 422)
	<-s.calls
	if poster.Err() == nil {
		t.Error("no error after a refusal")
	}
	s.codes <- 201
	<-s.calls
	if err := poster.Err(); err != nil {
		t.Errorf("after a success: %v", err)
	}
}

func TestOffer(t *testing.T) {
	for name, test := range map[string]struct {
		change         func(*event.Event)
		tallies, drops int
	}{
		"a userspace kill": {func(e *event.Event) { e.Kind, e.Limitation = event.KindUserspaceKill, nil }, 1, 0},
		"pressure":         {func(e *event.Event) { e.Kind = event.KindPressure }, 0, 0},
		"no workload":      {func(e *event.Event) { e.Workload = nil }, 0, 0},
		"a unit":           {func(e *event.Event) { e.Workload = &event.Workload{Unit: "a.service"} }, 0, 0},
		"Podman's pod":     {func(e *event.Event) { e.Workload = &event.Workload{PodUID: "1"} }, 0, 0},
		"a nameless pod":   {func(e *event.Event) { e.Workload.Pod = "" }, 0, 1},
	} {
		poster, e := New(nil, nil, "n1", zerolog.Nop()), kill("api-0")
		test.change(e)
		poster.Offer(e)
		if len(poster.tallies) != test.tallies || poster.Drops() != uint64(test.drops) {
			t.Errorf("%s: %d tallies and %d drops", name, len(poster.tallies), poster.Drops())
		}
	}
}

func TestOnlyWrittenEventsMakeRoom(t *testing.T) {
	poster := New(nil, nil, "n1", zerolog.Nop())
	for n := range maxTallies + 3 {
		poster.Offer(kill(fmt.Sprint(n)))
	}
	written, sent := poster.next()
	poster.settle(written, sent, true)
	poster.Offer(kill("last"))
	if len(poster.tallies) != maxTallies || poster.Drops() != 3 || poster.tallies[maxTallies-1].warning.Pod != "last" {
		t.Errorf("%d tallies and %d drops", len(poster.tallies), poster.Drops())
	}
}

func TestAFullPosterMakesItsCallerWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		poster := New(nil, nil, "n1", zerolog.Nop())
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		offered := 0
		for offered <= maxTallies && poster.Deliver(ctx, kill(fmt.Sprint(offered))) == nil {
			offered++
		}
		time.AfterFunc(time.Hour, func() {
			written, sent := poster.next()
			poster.settle(written, sent, true)
		})
		err := poster.Deliver(t.Context(), kill("last"))
		if err != nil || offered != maxTallies || poster.Drops() != 0 {
			t.Errorf("%v, after %d kills and %d drops", err, offered, poster.Drops())
		}
	})
}

func killAt(pod string, seq uint64) *event.Event {
	e := kill(pod)
	e.Seq = seq
	return e
}

func TestWaitingIsTheFirstKillThatIsNotWritten(t *testing.T) {
	poster := New(nil, nil, "n1", zerolog.Nop())
	poster.Offer(killAt("a", 1))
	poster.Offer(killAt("b", 2))
	poster.Offer(killAt("a", 3))
	for _, want := range []uint64{1, 2, 4} {
		if got := poster.Waiting(); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
		writing, sent := poster.next()
		if want == 1 {
			poster.Offer(killAt("a", 4)) // during the write
		}
		poster.settle(writing, sent, want != 2)
		<-poster.Progress()
	}
	if got := poster.Waiting(); got != 0 {
		t.Errorf("got %d with nothing left", got)
	}
}

func TestAKillOfferedAgainAfterARestartFindsItsEvent(t *testing.T) {
	before, after := New(nil, nil, "n1", zerolog.Nop()), New(nil, nil, "n1", zerolog.Nop())
	before.Offer(killAt("a", 1))
	before.Offer(killAt("b", 2))
	after.Offer(killAt("b", 2))
	if first, second := before.tallies[1].warning.Name, after.tallies[0].warning.Name; first != second {
		t.Errorf("%s, and then %s", first, second)
	}
}

func TestOddNamesFitTheAPI(t *testing.T) {
	e := kill(strings.Repeat("a.", 126) + "a")
	e.Limitation.Message = "\x1b[2J\n\xff" + strings.Repeat("é", 4096)
	message := New(nil, nil, "n1", zerolog.Nop()).warning(e).Message
	if len(message) > 1024 || !utf8.ValidString(message) || strings.ContainsAny(message, "\x1b\n") {
		t.Errorf("got %q", message)
	}
	if name := eventName(e.Workload.Pod, e.Time, 1<<63); len(name) > 253 || strings.Contains(name, "..") {
		t.Errorf("got %q", name)
	}
}

func TestAnOOMErrorIsPostedAndASigkillIsNot(t *testing.T) {
	failed, shot := screentest.OOMError(), screentest.Sigkill()
	failed.Time, shot.Time = time.Now(), time.Now()
	failed.Workload, shot.Workload = kill("api-0").Workload, kill("api-1").Workload
	s, _ := start(t, shot, failed)
	if got := s.answer("POST", 1, 201); !strings.Contains(got.body, `"OutOfMemoryError"`) || !strings.Contains(got.body, "Set -Xmx1536m") || strings.Contains(got.body, "search.jar") {
		t.Errorf("got %s", got.body)
	}
}
