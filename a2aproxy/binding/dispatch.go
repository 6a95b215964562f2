package binding

import (
	"context"

	"a2aregistry/wire"
)

// invoke performs an operation that has one reply.
func (s *Server) invoke(ctx context.Context, call *wire.Call, op wire.Operation, request wire.Request) (wire.Value, error) {
	switch r := request.(type) {
	case *wire.SendRequest:
		reply, err := s.service.SendMessage(ctx, call, r)
		return &reply, err
	case *wire.GetTaskRequest:
		return s.service.GetTask(ctx, call, r)
	case *wire.ListTasksRequest:
		return s.service.ListTasks(ctx, call, r)
	case *wire.TaskRequest:
		return s.service.CancelTask(ctx, call, r)
	case *wire.PushConfig:
		return s.service.CreatePushConfig(ctx, call, r)
	case *wire.ListPushConfigsRequest:
		return s.service.ListPushConfigs(ctx, call, r)
	case *wire.PushConfigRequest:
		if r.ID == "" && (call.Version == wire.V1 || op == wire.DeletePushConfig) {
			return nil, wire.Errorf(wire.InvalidParams, "the id of the push configuration is required")
		}
		if op == wire.GetPushConfig {
			return s.service.GetPushConfig(ctx, call, r)
		}
		return new(wire.Document), s.service.DeletePushConfig(ctx, call, r)
	}
	// A proxy card is behind a token already, and has all the skills that this
	// caller may see, so it is the extended card too.
	card, err := s.cards.Card(ctx, call.Agent, call.Version)
	return &wire.Document{JSON: card}, err
}

// pump performs an operation that streams, and hands each batch to send. A
// stream that was cut short returns an error, so that it never looks complete.
func (s *Server) pump(ctx context.Context, call *wire.Call, request wire.Request, send func([]wire.Event) error) error {
	var stream wire.Stream
	if r, ok := request.(*wire.SendRequest); ok {
		stream = s.service.SendStreamingMessage(ctx, call, r)
	} else {
		stream = s.service.SubscribeToTask(ctx, call, request.(*wire.TaskRequest))
	}
	settled := false
	for events, err := range stream {
		if err != nil {
			return err
		}
		// An empty batch is sent too: it tells the client that the stream is open.
		if err := send(events); err != nil {
			return err
		}
		if len(events) > 0 {
			last := &events[len(events)-1]
			settled = last.State().Settled() || last.Message != nil
		}
	}
	if settled {
		return nil
	}
	return ctx.Err()
}
