package sample

import (
	"context"
	"encoding/json"
	"iter"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// turn is an agent's work on one message.
type turn struct {
	*a2asrv.ExecutorContext
	ctx   context.Context
	pace  time.Duration
	yield func(a2a.Event, error) bool
	// opened says that the task exists, and over that nobody is listening.
	opened, over bool
}

func (a agent) executor(pace time.Duration) a2asrv.AgentExecutorFunc {
	return func(ctx context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			a.work(&turn{ExecutorContext: request, ctx: ctx, pace: pace, yield: yield, opened: request.StoredTask != nil})
		}
	}
}

// text joins the message's text parts and text files.
func (t *turn) text() string {
	var texts []string
	for _, part := range t.Message.Parts {
		texts = append(texts, part.Text()+string(part.Raw()))
	}
	return strings.Join(texts, "\n")
}

// data reads the message's first data part that fits into value.
func (t *turn) data(value any) bool {
	for _, part := range t.Message.Parts {
		if part.Data() == nil {
			continue
		}
		if encoded, err := json.Marshal(part.Data()); err == nil && json.Unmarshal(encoded, value) == nil {
			return true
		}
	}
	return false
}

// reply answers with a bare message, and makes no task.
func (t *turn) reply(parts ...*a2a.Part) {
	message := a2a.NewMessage(a2a.MessageRoleAgent, parts...)
	message.ContextID = t.ContextID
	t.yield(message, nil)
}

func (t *turn) status(state a2a.TaskState, text string) {
	t.emit(a2a.NewStatusUpdateEvent(t, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, t, a2a.NewTextPart(text))))
}

// artifact sends parts as the chunks of one artifact, replacing any earlier one
// of that name.
func (t *turn) artifact(name string, parts ...*a2a.Part) {
	for i, part := range parts {
		event := a2a.NewArtifactUpdateEvent(t, a2a.ArtifactID(name), part)
		event.Artifact.Name, event.Append, event.LastChunk = name, i > 0, i == len(parts)-1
		t.emit(event)
	}
}

func (t *turn) emit(event a2a.Event) {
	if !t.opened {
		t.opened, t.over = true, !t.yield(a2a.NewSubmittedTask(t, t.Message), nil)
	}
	select {
	case <-time.After(t.pace):
		t.over = t.over || !t.yield(event, nil)
	case <-t.ctx.Done():
		t.over = true
	}
}

// dataPart holds a struct as plain JSON values, which the SDK's store can copy.
func dataPart(mediaType string, value any) *a2a.Part {
	var plain any
	encoded, _ := json.Marshal(value) // the agents' own structs always encode
	_ = json.Unmarshal(encoded, &plain)
	part := a2a.NewDataPart(plain)
	part.MediaType = mediaType
	return part
}
