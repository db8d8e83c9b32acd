package output

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/internal/version"
)

const (
	// timeout covers one attempt, from the name's lookup to the reply's end.
	timeout = 30 * time.Second
	// maxReply bounds a reply's headers, and how much of its body is read.
	maxReply = 64 << 10
)

// ReceiverOptions configure a Receiver.
type ReceiverOptions struct {
	Address Address
	// Judge returns nil for a reply that took the message, a Refusal for one
	// that never will, and any other error to have it sent again. A Misconfiguration
	// also marks the output as blocked.
	Judge func(Reply) error
	// ContentType is that of every body, and is JSON's if empty.
	ContentType string
	// FormatFix, unless empty, says what else to send to a receiver that may not take this format.
	FormatFix string
	// Authorities, unless nil, are trusted in place of the system's. AuthoritiesFrom is the setting that named them.
	Authorities     *x509.CertPool
	AuthoritiesFrom string
	// Hint, unless empty, is added to every error.
	Hint string
	Log  zerolog.Logger
}

// Message is the content of one request.
type Message struct {
	Body   []byte
	Header http.Header
	// Seq is that of its first event.
	Seq uint64
	// StandIn, unless nil, makes a short body with nothing that a workload chose, which is sent if Body
	// is refused. Many receivers answer 400 to a wrong token or format, and this tells that from a bad event.
	StandIn func() []byte
}

// Receiver sends a message over HTTP until it is taken, or refused for what it holds.
// One goroutine may send while others ask for its state.
//
// Any part of a URL can be its secret, the host name too, and a reply can echo
// the request. So no error or log line here quotes a URL, a header or a reply.
type Receiver struct {
	options ReceiverOptions
	// transport is used without a client, which would follow redirects and put the URL in its errors.
	transport http.RoundTripper
	refusals  zerolog.Logger

	mu       sync.Mutex
	retrying bool
	blocked  bool
	err      error
	drops    uint64
}

// NewReceiver returns a Receiver. It connects at the first Send.
func NewReceiver(options ReceiverOptions) *Receiver {
	return &Receiver{
		options: options, transport: newTransport(options.Authorities),
		refusals: options.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
	}
}

// Send returns once the message is taken, or refused and counted. It fails only when ctx ends.
func (r *Receiver) Send(ctx context.Context, message Message) error {
	return Retry(ctx, deliveryBackoff, func() error {
		err := r.attemptOrStandIn(ctx, message)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if again := r.record(err, message.Seq); again {
			return err
		}
		return nil
	})
}

// attemptOrStandIn believes a Refusal only if the receiver takes the message's stand-in.
func (r *Receiver) attemptOrStandIn(ctx context.Context, message Message) error {
	refusal := r.attempt(ctx, message)
	if !is[Refusal](refusal) || message.StandIn == nil {
		return refusal
	}
	err := r.attempt(ctx, Message{Body: message.StandIn(), Header: message.Header})
	switch {
	case is[Refusal](err):
		return Misconfiguration(err.Error() + ", even to the plainest message; check the URL, the token and the format that it takes" + r.formatFix())
	case err != nil:
		return err
	case r.Blocked():
		// The receiver may have been mended between the two requests.
		return r.attempt(ctx, message)
	}
	return refusal
}

func (r *Receiver) formatFix() string {
	if r.options.FormatFix == "" {
		return ""
	}
	return ", or " + r.options.FormatFix
}

func (r *Receiver) attempt(ctx context.Context, message Message) error {
	target, err := r.options.Address.Resolve()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := newRequest(ctx, target, message)
	if err != nil {
		return describeNoReply(err)
	}
	request.Header.Set("Content-Type", cmp.Or(r.options.ContentType, "application/json"))
	response, err := r.transport.RoundTrip(request)
	if r.options.Authorities != nil && is[x509.UnknownAuthorityError](err) {
		return errors.New("cannot reach the receiver: its certificate is from no authority in " + r.options.AuthoritiesFrom + "; add the authority to that file, and restart the daemon")
	}
	if err != nil {
		return describeNoReply(err)
	}
	defer response.Body.Close()
	// The status has decided, even if the body breaks off.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReply))
	return r.options.Judge(Reply{Status: response.StatusCode, Header: response.Header, Body: body})
}

func newRequest(ctx context.Context, target *url.URL, message Message) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(message.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "oomwhy/"+version.Version())
	if user := target.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	maps.Copy(request.Header, message.Header)
	if host := message.Header.Get("Host"); host != "" {
		request.Host = host
	}
	return request, nil
}

// record keeps the outcome of an attempt, logs it if it is news, and says whether to send again.
func (r *Receiver) record(err error, seq uint64) (again bool) {
	if err != nil && r.options.Hint != "" {
		err = fmt.Errorf("%w; %s", err, r.options.Hint)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	wasBlocked := r.blocked
	r.blocked = is[Misconfiguration](err)
	switch {
	case r.blocked:
		if !wasBlocked {
			r.options.Log.Warn().Err(err).Uint64("seq", seq).Msg("the output is blocked until its setup is mended; events wait in the journal")
		}
		r.retrying, r.err = true, fmt.Errorf("blocked at event %d, and events wait in the journal: %w", seq, err)
	case is[Refusal](err):
		r.drops++
		r.retrying, r.err = false, fmt.Errorf("event %d is dropped (%d so far): %w", seq, r.drops, err)
		r.refusals.Warn().Err(err).Uint64("seq", seq).Uint64("dropped", r.drops).Msg("an event was refused and is dropped")
	case err != nil:
		if !r.retrying {
			r.options.Log.Warn().Err(err).Msg("cannot deliver events; they wait in the journal and are tried again")
		}
		r.retrying, r.err = true, fmt.Errorf("events wait in the journal: %w", err)
	default:
		if r.retrying {
			r.options.Log.Info().Msg("events are delivered again")
		}
		r.retrying, r.err = false, nil
	}
	return r.retrying
}

// Err returns why the latest attempt failed, or nil.
func (r *Receiver) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Blocked says whether the latest attempt met a Misconfiguration.
func (r *Receiver) Blocked() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.blocked
}

// Drops counts the messages that were refused for what they hold.
func (r *Receiver) Drops() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.drops
}
