package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"a2aregistry/a2aproxy/internal/capped"
	"a2aregistry/internal/period"
	"a2aregistry/wire"
)

// bodyReader reads one JSON body or event. It returns the agent's own error if
// that is what the body holds, or an error if it is not what it should be.
type bodyReader func(data []byte, into wire.Value) (*wire.Error, error)

// httpCall is one request of the JSON-RPC or the HTTP+JSON binding.
type httpCall struct {
	method, url string
	contentType string
	version     wire.Version
	streams     bool
	body        wire.Value // may be nil
	read        bodyReader
}

// httpReplies reads a response, which is one JSON body or a stream of events.
// An agent may answer either kind of request with either.
type httpReplies struct {
	ctx      context.Context
	target   *Target
	response *http.Response
	read     bodyReader
	events   *eventReader // nil unless the response is a stream
	ended    bool
}

func (c *Client) openHTTP(ctx context.Context, t *Target, call httpCall) (replies, error) {
	r := &httpReplies{ctx: ctx, target: t, read: call.read}
	request, err := call.request(ctx, t)
	if err != nil {
		return nil, failure(NotSent, wire.Unavailable, err, "the agent's card gives no valid URL")
	}
	transport := t.Grant.Transport(t.Reach)
	if transport == nil {
		transport = c.guard.Transport(t.Reach)
	}
	if r.response, err = transport.RoundTrip(request); err != nil { //nolint:bodyclose // close does
		return nil, networkFailure(r.ctx, err)
	}
	t.Activated = wire.Extensions(r.response.Header)
	if r.succeeded() && strings.HasPrefix(strings.ToLower(r.response.Header.Get("Content-Type")), "text/event-stream") {
		r.events = newEventReader(r.response.Body, MaxReplyBytes)
	}
	return r, nil
}

func (call *httpCall) request(ctx context.Context, t *Target) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, call.method, call.url, nil)
	if err != nil {
		return nil, err
	}
	header := request.Header
	maps.Copy(header, t.Header)
	header[wire.VersionHeader] = []string{string(call.version)}
	call.version.SetExtensions(header, t.Extensions)
	header["Accept"] = []string{"application/json, application/a2a+json"}
	if call.streams {
		header["Accept"] = []string{"text/event-stream, application/json"}
		header["Accept-Encoding"] = []string{"identity"} // compressors hold events back
	}
	if call.body == nil {
		return request, nil
	}
	header["Content-Type"] = []string{call.contentType}
	pieces := call.version.Pieces(make([]byte, 0, 512), call.body)
	for _, piece := range pieces {
		request.ContentLength += int64(len(piece))
	}
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(reader(pieces)), nil }
	request.Body, err = request.GetBody()
	return request, err
}

// reader gives net/http a type that it knows to be in memory where it can, so
// that the header and the body leave in one write.
func reader(pieces [][]byte) io.Reader {
	if len(pieces) == 1 {
		return bytes.NewReader(pieces[0])
	}
	return new(net.Buffers(slices.Clone(pieces)))
}

func (r *httpReplies) succeeded() bool { return r.response.StatusCode/100 == 2 }

func (r *httpReplies) next(into wire.Value) error {
	data, err := r.nextBody()
	if err != nil {
		if r.ended && errors.Is(err, io.EOF) {
			return io.EOF
		}
		if r.succeeded() {
			return networkFailure(r.ctx, err)
		}
	}
	refusal, err := r.read(data, into)
	status, header := r.response.StatusCode, r.response.Header
	switch {
	case refusal != nil:
		if status >= http.StatusBadRequest {
			refusal.Status = status
		}
		outcome := Refused
		if refusal.Code == 0 { // nothing shows that it is the agent's, and not a gateway's
			refusal.Code, outcome = wire.CodeForStatus(refusal.Status), statusOutcome(refusal.Status)
		}
		refusal.RetryAfter = max(refusal.RetryAfter, period.RetryAfter(header, time.Now()))
		return r.target.reported(outcome, refusal)
	case !r.succeeded():
		return statusFailure(status, period.RetryAfter(header, time.Now()))
	case err != nil:
		return invalidReply(err.Error())
	}
	return nil
}

func (r *httpReplies) nextBody() ([]byte, error) {
	if r.ended {
		return nil, io.EOF
	}
	if r.events != nil {
		data, err := r.events.next()
		r.ended = errors.Is(err, io.EOF)
		return data, err
	}
	data, err := capped.Read(r.response.Body, r.response.ContentLength, MaxReplyBytes)
	r.ended = err == nil
	return data, err
}

func (r *httpReplies) close() { r.response.Body.Close() }
