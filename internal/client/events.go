package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/tmaxmax/go-sse"
)

// An event can hold a whole task with its files, so this only stops a runaway.
const maxEventBytes = 1 << 30

// Event is one server-sent event.
type Event = sse.Event

// Events sends a request and yields the events of its reply, ending after the
// first error. With a lastEventID the server resumes after that event.
func (c *Client) Events(ctx context.Context, method, path string, body any, lastEventID string) iter.Seq2[Event, error] {
	header := http.Header{"Accept": {"text/event-stream"}}
	if lastEventID != "" {
		header.Set("Last-Event-ID", lastEventID)
	}
	return func(yield func(Event, error) bool) {
		response, err := c.Open(ctx, method, path, body, header)
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer response.Body.Close()
		for event, err := range sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
			if err != nil {
				yield(Event{}, c.unreachable(ctx, err))
				return
			}
			if event.Data != "" && !yield(event, nil) {
				return
			}
		}
	}
}
