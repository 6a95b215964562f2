package upstream

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"a2aregistry/a2aproxy/internal/capped"
	"a2aregistry/a2aproxy/internal/redact"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/wire"
)

// Outcome is what is known of a request that failed.
type Outcome int

// The outcomes.
const (
	// Unknown means that the agent may have acted on it: never send it again.
	Unknown Outcome = iota
	// NotSent means that it provably never left.
	NotSent
	// Refused means that the agent answered it with an error.
	Refused
)

// ErrStreamCut says that a stream ended while its task was still at work.
var ErrStreamCut = errors.New("the stream ended before the task finished or paused")

// maxErrorBytes bounds the message and the data of an agent's error. Both are
// searched for addresses and stored, and gRPC carries them in a header.
const maxErrorBytes = 64 << 10

// Error is how every call fails. Its text names no internal address.
type Error struct {
	Outcome Outcome
	// Public is what a caller may be shown.
	Public *wire.Error
	// Cause is the failure underneath, if any. It may name addresses.
	Cause error

	unread bool
}

func (e *Error) Error() string { return e.Public.Message }

// Unwrap returns the public error and the cause.
func (e *Error) Unwrap() []error {
	if e.Cause == nil {
		return []error{e.Public}
	}
	return []error{e.Public, e.Cause}
}

// OutcomeOf returns what an error from this package proves about its request.
func OutcomeOf(err error) Outcome {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Outcome
	}
	return Unknown
}

// Unread reports whether the agent refused a request for its method or version
// alone, so that it can be put another way without being acted on twice.
func Unread(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.unread
}

func failure(outcome Outcome, code wire.Code, cause error, format string, args ...any) error {
	return &Error{Outcome: outcome, Public: wire.Errorf(code, format, args...), Cause: cause}
}

func invalidReply(why string) error {
	return failure(Unknown, wire.InvalidAgentResponse, nil, "the agent's reply is not valid A2A: %s", why)
}

func streamCut() error {
	return failure(Unknown, wire.BadGateway, ErrStreamCut, "the agent's stream ended before the task finished or paused")
}

// networkFailure explains why a request was not sent, or its reply not read.
func networkFailure(ctx context.Context, err error) error {
	if token, ok := errors.AsType[*credential.TokenError](err); ok {
		return failure(NotSent, wire.Unavailable, err, "%v", token)
	}
	if errors.Is(err, capped.ErrTooLarge) {
		return failure(Unknown, wire.InvalidAgentResponse, err, "the agent's reply is over the limit of %d MiB", MaxReplyBytes>>20)
	}
	notSent := outbound.NotSent(err)
	if ctx.Err() != nil {
		err = errors.Join(ctx.Err(), err)
	}
	class, words := outbound.Explain(err)
	switch {
	case notSent:
		return failure(NotSent, wire.Unavailable, err, "the agent could not be reached: %s", words)
	case class == outbound.Timeout:
		return failure(Unknown, wire.Timeout, err, "the agent did not answer in time")
	}
	return failure(Unknown, wire.BadGateway, err, "the call to the agent failed: %s", words)
}

// reported passes on an error from the agent's side, less any internal address
// or credential in it.
func (t *Target) reported(outcome Outcome, e *wire.Error) error {
	var hosts []string
	if t.Reach == outbound.Private {
		hosts = append(hosts, redact.Host(t.Endpoint.URL))
	}
	if e.Message == "" {
		e.Message = "the agent answered with error " + strconv.Itoa(int(e.Code))
	}
	for _, secret := range t.Grant.Secrets() {
		e.Message = strings.ReplaceAll(e.Message, secret, "[credential]")
		if bytes.Contains(e.Data, []byte(secret)) {
			e.Data = nil // it may not be JSON without it
		}
	}
	e.Message = redact.Text(e.Message[:min(len(e.Message), maxErrorBytes)], hosts...)
	if len(e.Data) == 0 || len(e.Data) > maxErrorBytes {
		e.Data = nil
	} else {
		e.Data = wire.Raw(redact.Text(string(e.Data), hosts...))
	}
	return &Error{Outcome: outcome, Public: e}
}

// statusFailure explains an HTTP status that came with no A2A error. The body
// is not shown: it is often a gateway's page that names the hosts behind it.
func statusFailure(status int, retryAfter time.Duration) error {
	e := &Error{Outcome: statusOutcome(status), Public: &wire.Error{Code: wire.CodeForStatus(status), Status: status, RetryAfter: retryAfter}}
	e.Public.Message = "the agent answered HTTP " + strconv.Itoa(status) + " " + http.StatusText(status)
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		e.Public.Message += ": it did not accept the registry's credentials, which an admin can add or replace"
	case status < http.StatusBadRequest:
		e.Public.Status = 0
		e.Public.Message += "; redirects are not followed, so its card must give the final URL"
	}
	return e
}

// statusOutcome is what a status alone proves.
func statusOutcome(status int) Outcome {
	switch {
	case status == http.StatusSeeOther || status == http.StatusFound:
		return Unknown // these can mean "done, and the result is over there"
	case status >= http.StatusInternalServerError && status != http.StatusServiceUnavailable && status != http.StatusNotImplemented:
		return Unknown // a gateway may have passed the request on
	}
	return Refused
}
