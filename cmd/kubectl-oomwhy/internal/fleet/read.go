package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
)

// mostNotices bounds those that are kept of one answer.
const mostNotices = 100

var (
	errPending  = errors.New("the pod has not started")
	errCutShort = errors.New("the answer was cut short")
	errMayNot   = errors.New("you may not exec in the pods")
	errTurnOver = errors.New("followed for long enough")
)

// reading is one request to one node. It starts from the Answer's place, and moves that on.
type reading struct {
	*Fleet
	*Answer
	request pick.Request
	yield   func(Event) error
	// heard, if set, is called for each line that the node sends.
	heard func()

	began      bool
	unreadable int
}

func (r *reading) read(ctx context.Context) error {
	if r.Node.state == pending {
		return errPending
	}
	if r.Via == Logs {
		return r.readLog(ctx)
	}
	err := errMayNot
	if !r.execForbidden.Load() {
		err = r.exec(ctx)
	}
	// The log is behind the same kubelet, so a node that cannot be reached is not waited for twice.
	_, refused := errors.AsType[kubectlError](err)
	switch {
	case errors.Is(err, errMayNot):
	case !refused || r.began || r.Via == Exec || kubectlSaid(err, "error dialing backend", "dial tcp"):
		return err
	case isForbidden(err):
		r.execForbidden.Store(true)
		err = errMayNot
	}
	r.whyLog = err
	return r.readLog(ctx)
}

func (r *reading) patience() time.Duration {
	if r.Node.state == notReady {
		return r.NotReadyPatience
	}
	return r.Patience
}

func (r *reading) exec(ctx context.Context) error {
	r.request.After = r.place.Cursor
	request, err := json.Marshal(r.request)
	if err != nil {
		return err
	}
	patience := r.patience()
	if r.request.Follow {
		patience += pick.Heartbeat
	}
	var head pick.Cursor
	done := false
	err = r.lines(ctx, patience, []string{"exec", "--", program, "answer", string(request)}, func(text []byte) error {
		line, readable := pick.ParseReplyLine(text)
		if !readable {
			r.unreadable++
			return nil
		}
		r.began, done, r.History = true, line.Done, line.AddTo(r.History)
		switch {
		case line.Head != nil:
			head = *line.Head
		case line.Later != nil:
			r.Later = line.Later
		case line.Notice != "":
			r.note(line.Notice)
		case line.Event != nil:
			return r.event(line.Event, func(*event.Event) bool { return true })
		}
		return nil
	})
	if err == nil && !done {
		return errCutShort
	}
	// The head accounts for the events that did not match. A stream that began during the answer is newer than it.
	if err == nil && head.StreamID != "" && (r.place.Cursor == r.request.After || r.place.StreamID == head.StreamID) {
		r.place.Advance(head)
	}
	return err
}

// readLog does here what the node would have done. The log has the daemon's own messages among the events.
func (r *reading) readLog(ctx context.Context) error {
	r.FromLog = true
	args, patience := []string{"logs"}, r.patience()
	// An event is printed after its time, so none is lost by this.
	if since := cmp.Or(r.place.logTime, r.request.Since); !since.IsZero() {
		args = append(args, "--since-time="+since.UTC().Format(time.RFC3339))
	}
	if r.request.Follow {
		// A quiet log cannot be told from a dead node, so the connection is made anew now and then.
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, pick.LongestFollow, errTurnOver)
		defer cancel()
		args, patience = append(args, "--follow"), 0
	}
	err := r.lines(ctx, patience, args, func(text []byte) error {
		// The kubelet reports this in place of the log, and kubectl succeeds.
		if bytes.HasPrefix(text, []byte("unable to retrieve container logs")) {
			return errors.New("the kubelet no longer has the pod's log")
		}
		if !bytes.HasPrefix(text, []byte(`{"schema":`)) {
			return nil
		}
		return r.event(bytes.Clone(text), r.wantedFromLog)
	})
	if errors.Is(err, errTurnOver) {
		return nil
	}
	return err
}

func (r *reading) wantedFromLog(e *event.Event) bool {
	if seq := r.request.Explain; seq != 0 {
		return e.Seq == seq || e.IsKill() || e.Profile != nil && e.Profile.KillSeq == seq
	}
	matches := r.request.Match(e)
	if !matches && e.Gap != nil && r.request.InPeriod(e) {
		r.note(pick.HiddenGap(e))
	}
	return matches
}

// lines runs a kubectl command on the daemon's container.
func (r *reading) lines(ctx context.Context, patience time.Duration, command []string, take func([]byte) error) error {
	args := append([]string{command[0], "--namespace=" + r.Namespace, r.Node.Pod, "--container=" + container}, command[1:]...)
	overlong, err := r.Kubectl.Lines(ctx, patience, args, func(text []byte) error {
		if len(text) == 0 {
			return nil
		}
		err := take(text)
		if err == nil && r.heard != nil {
			r.heard()
		}
		return err
	})
	if lost := r.unreadable + overlong; lost > 0 {
		r.note(event.FormatCount(lost, "line is", "lines are") + " damaged or of a newer format, and left out")
	}
	r.unreadable = 0
	return err
}

// event passes on an event once. After a crash the daemon prints its last ones again.
func (r *reading) event(text []byte, wanted func(*event.Event) bool) error {
	e := event.Decode(text)
	if e == nil {
		r.unreadable++
		return nil
	}
	if r.place.Covers(e) {
		return nil
	}
	r.place = place{pick.Cursor{StreamID: e.StreamID, Seq: e.Seq}, e.Time}
	if !wanted(e) {
		return nil
	}
	// A daemon without --node-name goes by its pod's host name.
	e.Node = r.Node.Name
	return r.yield(Event{e, text})
}

func (r *reading) note(text string) {
	if len(r.notices) < mostNotices {
		r.notices = append(r.notices, text)
	}
}
