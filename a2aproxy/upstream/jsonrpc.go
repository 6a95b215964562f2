package upstream

import (
	"context"
	"errors"
	"net/http"

	"a2aregistry/card"
	"a2aregistry/wire"
)

// Version returns the version that an endpoint is spoken to in.
func (c *Client) Version(endpoint card.Endpoint) wire.Version {
	if learnt, ok := c.spoken.Load(endpoint); ok {
		return learnt.(wire.Version)
	}
	version, _ := wire.ParseVersion(endpoint.Version)
	return version
}

// startRPC speaks the version that the card states. Cards often misstate it, so
// if the agent knows no such method or version, and has therefore done nothing,
// it tries the other one and remembers which worked.
func (c *Client) startRPC(ctx context.Context, t *Target, op wire.Operation, request wire.Request, into wire.Value) (replies, error) {
	version := c.Version(t.Endpoint)
	r, err := c.try(ctx, t, version, op, request, into)
	if !misunderstood(err) || !Unread(err) {
		return r, err
	}
	other := wire.V1
	if version == wire.V1 {
		other = wire.V03
	}
	r, again := c.try(ctx, t, other, op, request, into)
	if misunderstood(again) && Unread(again) {
		return nil, err
	}
	if again == nil {
		c.spoken.Store(t.Endpoint, other)
	}
	return r, again
}

func misunderstood(err error) bool {
	code := wire.CodeOf(err)
	return code == wire.MethodNotFound || code == wire.VersionNotSupported
}

func (c *Client) openRPC(ctx context.Context, t *Target, version wire.Version, op wire.Operation, request wire.Request) (replies, error) {
	return c.openHTTP(ctx, t, httpCall{
		method:      http.MethodPost,
		url:         t.Endpoint.URL,
		contentType: "application/json",
		version:     version,
		streams:     op.Streams(),
		// HTTP pairs the reply with its request, so one id serves for all.
		body: &wire.RPCRequest{ID: wire.Raw(`"1"`), Operation: op, Params: request},
		read: func(data []byte, into wire.Value) (*wire.Error, error) {
			response := wire.RPCResponse{Result: into}
			err := version.Unmarshal(data, &response)
			switch {
			case err != nil:
				return nil, err
			case response.Error != nil && response.ID != nil:
				return response.Error, nil
			case response.Error != nil && response.Error.Code < 0 && response.Error.Code != wire.Internal:
				return response.Error, nil // no id, yet no gateway's {"error": "…"} either
			case response.Result == nil:
				return nil, errors.New("it has no JSON-RPC result")
			}
			return nil, nil
		},
	})
}
