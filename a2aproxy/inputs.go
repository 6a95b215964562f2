package a2aproxy

import (
	"context"
	"slices"

	"a2aregistry/auth"
	"a2aregistry/wire"
)

const (
	// maxInputs bounds the tasks that one request has read.
	maxInputs = 20
	// maxInputSize keeps a message within what a caller could have sent itself.
	maxInputSize = 32 << 20
)

// withInputs returns the request with the parts of its inputs added to the message.
func (p *Proxy) withInputs(ctx context.Context, caller auth.Caller, request *Request) (*wire.SendRequest, error) {
	if len(request.Inputs) > maxInputs {
		return nil, wire.Errorf(wire.InvalidParams, "inputs is over the limit of %d", maxInputs)
	}
	send, message := request.Send, *request.Send.Message
	send.Message, message.Parts = &message, slices.Clone(message.Parts)
	size := 0
	for _, input := range request.Inputs {
		row, err := p.ownTask(ctx, caller, "", input.TaskID)
		if err != nil {
			return nil, err
		}
		task, err := p.load(ctx, row)
		if err != nil {
			return nil, err
		}
		if !task.Status.State.Settled() {
			return nil, wire.Errorf(wire.InvalidParams, "task %s is still at work, so its artifacts may be incomplete; wait for it", row.ID)
		}
		before := len(message.Parts)
		for _, artifact := range task.Artifacts {
			if input.ArtifactID == "" || input.ArtifactID == artifact.ID {
				message.Parts = append(message.Parts, artifact.Parts...)
			}
		}
		for _, part := range message.Parts[before:] {
			size += len(part.Content)
		}
		switch {
		case len(message.Parts) == before && input.ArtifactID == "":
			return nil, wire.Errorf(wire.InvalidParams, "task %s has no artifacts", row.ID)
		case len(message.Parts) == before:
			return nil, wire.Errorf(wire.InvalidParams, "task %s has no artifact %.100q", row.ID, input.ArtifactID)
		case size > maxInputSize:
			return nil, wire.Errorf(wire.TooLarge, "the inputs are over the limit of %d MiB", maxInputSize>>20)
		}
	}
	return &send, nil
}
