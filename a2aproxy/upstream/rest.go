package upstream

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"a2aregistry/wire"
)

func (c *Client) openREST(ctx context.Context, t *Target, op wire.Operation, request wire.Request) (replies, error) {
	// Every server takes application/json; not all take application/a2a+json.
	call := httpCall{method: http.MethodPost, contentType: "application/json", version: wire.V1, streams: op.Streams(), body: request, read: readREST}
	base, query, _ := strings.Cut(t.Endpoint.URL, "?")
	call.url = strings.TrimRight(base, "/")
	if t.Endpoint.Tenant != "" {
		call.url += "/" + segment(t.Endpoint.Tenant)
	}
	switch op {
	case wire.SendMessage:
		call.url += "/message:send"
	case wire.SendStreamingMessage:
		call.url += "/message:stream"
	case wire.CancelTask:
		call.url += "/tasks/" + segment(request.(*wire.TaskRequest).ID) + ":cancel"
	case wire.SubscribeToTask:
		call.url += "/tasks/" + segment(request.(*wire.TaskRequest).ID) + ":subscribe"
	case wire.GetTask:
		get := request.(*wire.GetTaskRequest)
		call.method, call.body = http.MethodGet, nil
		call.url += "/tasks/" + segment(get.ID)
		if get.HistoryLength != nil {
			query = strings.TrimPrefix(query+"&historyLength="+strconv.Itoa(*get.HistoryLength), "&")
		}
	default:
		call.method, call.body = http.MethodGet, nil
		call.url += "/extendedAgentCard"
	}
	if query != "" {
		call.url += "?" + query
	}
	return c.openHTTP(ctx, t, call)
}

// segment escapes an id so that it can be neither a way out of its path, as
// ".." would be, nor a verb, as "1:cancel" would be.
func segment(id string) string {
	if strings.Trim(id, ".") == "" {
		return strings.Repeat("%2E", len(id))
	}
	return strings.ReplaceAll(url.PathEscape(id), ":", "%3A")
}

// readREST tells an error by its shape, since one in a stream has no status.
func readREST(data []byte, into wire.Value) (*wire.Error, error) {
	if len(data) <= 2*maxErrorBytes && looksLikeError(data) {
		var failure wire.RESTError
		if wire.Unmarshal(data, &failure) == nil && failure.Error != nil {
			return failure.Error, nil
		}
	}
	return nil, wire.Unmarshal(data, into)
}

func looksLikeError(data []byte) bool {
	has := func(path string) bool { return gjson.GetBytes(data, path).Exists() }
	return (has("error.message") || has("title")) && !has("id") && !has("task")
}
