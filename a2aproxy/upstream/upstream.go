// Package upstream calls agents. It has one API for JSON-RPC 1.0, 0.3 and 0.2,
// HTTP+JSON and gRPC, and reaches agents only through the guard. It sets no
// time limit: that is for the context, so that nothing here cuts a live stream.
package upstream

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"a2aregistry/card"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/wire"
)

// MaxReplyBytes bounds a reply, and each event of a stream. It is twice the
// limit on a request, since a task repeats the request in its history.
const MaxReplyBytes = 64 << 20

// Target is where one call goes, and what travels beside it.
type Target struct {
	Endpoint card.Endpoint
	Reach    outbound.Reach
	// Grant is what the registry presents to the agent.
	Grant credential.Grant
	// Extensions are the URIs of the extensions to ask for.
	Extensions []string
	// Header is sent as it is, so it must hold nothing of the caller's that
	// has not passed an allow-list.
	Header http.Header
	// Activated is set by the reply, to the extensions that the agent turned on.
	Activated []string
}

// Client calls agents. It is safe for concurrent use; a Target is not.
type Client struct {
	guard *outbound.Guard
	grpc  grpcPool
	// spoken has the wire.Version of each card.Endpoint whose card misstates it.
	spoken sync.Map
}

// New returns a client that connects through guard.
func New(guard *outbound.Guard) *Client {
	return &Client{guard: guard, grpc: grpcPool{guard: guard, channels: map[channelKey]*channel{}}}
}

// Close closes the gRPC connections. The guard owns the others.
func (c *Client) Close() { c.grpc.close() }

// Speaks reports whether the client can call an endpoint.
func Speaks(endpoint card.Endpoint) bool {
	version, ok := wire.ParseVersion(endpoint.Version)
	switch endpoint.Binding {
	case card.JSONRPC:
		return ok
	case card.HTTPJSON, card.GRPC:
		return version == wire.V1
	}
	return false
}

// Send sends a message, and returns a task or a message.
func (c *Client) Send(ctx context.Context, t *Target, request *wire.SendRequest) (wire.Event, error) {
	var reply wire.Event
	if err := c.call(ctx, t, wire.SendMessage, new(*request), &reply); err != nil {
		return wire.Event{}, err
	}
	if reply.Message == nil && (reply.Task == nil || reply.Task.ID == "") {
		return wire.Event{}, invalidReply("it is neither a message nor a task with an id")
	}
	return reply, nil
}

// GetTask reads a task.
func (c *Client) GetTask(ctx context.Context, t *Target, request *wire.GetTaskRequest) (*wire.Task, error) {
	return c.task(ctx, t, wire.GetTask, new(*request))
}

// CancelTask asks the agent to cancel a task.
func (c *Client) CancelTask(ctx context.Context, t *Target, request *wire.TaskRequest) (*wire.Task, error) {
	return c.task(ctx, t, wire.CancelTask, new(*request))
}

// ExtendedCard returns the card that the agent shows to those who authenticate.
func (c *Client) ExtendedCard(ctx context.Context, t *Target) ([]byte, error) {
	var reply wire.Document
	if err := c.call(ctx, t, wire.GetExtendedCard, new(wire.CardRequest), &reply); err != nil {
		return nil, err
	}
	return reply.JSON, nil
}

func (c *Client) task(ctx context.Context, t *Target, op wire.Operation, request wire.Request) (*wire.Task, error) {
	task := new(wire.Task)
	if err := c.call(ctx, t, op, request, task); err != nil {
		return nil, err
	}
	if task.Status.State == "" {
		return nil, invalidReply("it is not a task with a status")
	}
	return task, nil
}

// replies is the answer to one request, on any binding.
type replies interface {
	// next reads a reply or an event. It returns io.EOF after the last, and
	// otherwise an *Error.
	next(into wire.Value) error
	close()
}

// start sends a request, which it may change, and reads the first reply.
func (c *Client) start(ctx context.Context, t *Target, op wire.Operation, request wire.Request, into wire.Value) (replies, error) {
	if !Speaks(t.Endpoint) {
		return nil, failure(NotSent, wire.UnsupportedOperation, nil,
			"the registry does not speak %.40q at version %.20q", t.Endpoint.Binding, t.Endpoint.Version)
	}
	*wire.Tenant(request) = t.Endpoint.Tenant
	if t.Endpoint.Binding == card.JSONRPC {
		return c.startRPC(ctx, t, op, request, into)
	}
	return c.try(ctx, t, wire.V1, op, request, into)
}

// try is exchange that also finds out whether a refused request went [Unread].
func (c *Client) try(ctx context.Context, t *Target, version wire.Version, op wire.Operation, request wire.Request, into wire.Value) (replies, error) {
	r, err := c.exchange(ctx, t, version, op, request, into)
	refusal, failed := errors.AsType[*Error](err)
	if !failed || !misunderstood(err) && (op != wire.SendStreamingMessage || refusal.Public.Code != wire.UnsupportedOperation) {
		return r, err
	}
	if _, sends := request.(*wire.SendRequest); !sends {
		refusal.unread = true
		return nil, err
	}
	// An agent may have acted on the message and then passed on this error from
	// a tool or another agent. Only one that says the same to no message has not.
	r, bare := c.exchange(ctx, t, version, op, &wire.SendRequest{Tenant: t.Endpoint.Tenant}, new(wire.Event))
	if bare == nil {
		r.close()
	}
	refusal.unread = wire.CodeOf(bare) == refusal.Public.Code
	return nil, err
}

// exchange makes one request and reads the first reply.
func (c *Client) exchange(ctx context.Context, t *Target, version wire.Version, op wire.Operation, request wire.Request, into wire.Value) (r replies, err error) {
	switch t.Endpoint.Binding {
	case card.GRPC:
		r, err = c.openGRPC(ctx, t, op, request)
	case card.HTTPJSON:
		r, err = c.openREST(ctx, t, op, request)
	default:
		r, err = c.openRPC(ctx, t, version, op, request)
	}
	if err != nil {
		return nil, err
	}
	if err = r.next(into); err == nil {
		return r, nil
	}
	r.close()
	if wire.CodeOf(err) == 0 { // io.EOF
		err = streamCut()
	}
	return nil, err
}

func (c *Client) call(ctx context.Context, t *Target, op wire.Operation, request wire.Request, into wire.Value) error {
	r, err := c.start(ctx, t, op, request, into)
	if err == nil {
		r.close()
	}
	return err
}
