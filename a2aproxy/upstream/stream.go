package upstream

import (
	"context"
	"io"

	"a2aregistry/wire"
)

// Stream is an agent's events, for one goroutine at a time. Its request leaves
// at the first [Stream.Next], and only its context interrupts that. Close it.
type Stream struct {
	open    func(into wire.Value) (replies, error)
	replies replies
	event   wire.Event
	state   wire.State
	// finished says that the agent may end the stream here.
	finished bool
}

// Stream sends a message, and gives the events that follow.
func (c *Client) Stream(ctx context.Context, t *Target, request *wire.SendRequest) *Stream {
	return c.stream(ctx, t, wire.SendStreamingMessage, new(*request))
}

// Subscribe gives the events of an open task.
func (c *Client) Subscribe(ctx context.Context, t *Target, taskID string) *Stream {
	return c.stream(ctx, t, wire.SubscribeToTask, &wire.TaskRequest{ID: taskID})
}

func (c *Client) stream(ctx context.Context, t *Target, op wire.Operation, request wire.Request) *Stream {
	return &Stream{open: func(into wire.Value) (replies, error) { return c.start(ctx, t, op, request, into) }}
}

// Next returns the next event. An error is the end: [io.EOF] if the stream was
// complete, and one that wraps [ErrStreamCut] if it stopped too early.
func (s *Stream) Next() (wire.Event, error) {
	var event wire.Event
	for event.Empty() { // a kind from a later version, or a keep-alive
		err := s.read()
		event, s.event = s.event, wire.Event{}
		switch {
		case wire.CodeOf(err) != 0:
			return wire.Event{}, err
		case err != nil && s.finished:
			return wire.Event{}, io.EOF
		case err != nil:
			return wire.Event{}, streamCut()
		}
	}
	if state := event.State(); state != "" {
		s.state = state
	}
	s.finished = s.state.Settled() || s.state == "" && event.Message != nil
	return event, nil
}

func (s *Stream) read() (err error) {
	switch open := s.open; {
	case open != nil:
		s.open = nil // a message is sent once, and an idle stream holds none of it
		s.replies, err = open(&s.event)
		return err
	case s.replies == nil:
		return io.EOF
	}
	return s.replies.next(&s.event)
}

// Close ends the call. Its connection is used again only if it was read to the end.
func (s *Stream) Close() {
	if s.replies != nil {
		s.replies.close()
	}
	s.open, s.replies = nil, nil
}
