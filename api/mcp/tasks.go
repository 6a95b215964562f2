package mcp

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"a2aregistry/a2aproxy"
	"a2aregistry/wire"
)

const (
	// Clients commonly give up on a call after 60 seconds without progress, and
	// the model would then never learn the task's id.
	defaultWait, maxSilentWait = 25 * time.Second, 50 * time.Second
	maxWaitSeconds             = 600
)

type delegateInput struct {
	Text      string        `json:"text,omitempty" jsonschema:"The request in words, or the answer to the agent's question. The agent sees nothing else of your conversation."`
	Data      object        `json:"data,omitzero" jsonschema:"Structured input, as the skill's input schema describes it."`
	Files     []fileInput   `json:"files,omitempty"`
	Inputs    []outputInput `json:"inputs,omitempty" jsonschema:"Output of earlier tasks to send along whole, without copying it."`
	Agent     string        `json:"agent,omitempty" jsonschema:"An agent's id. Without it the best agent is chosen, and nothing is sent if none fits."`
	Query     string        `json:"query,omitempty" jsonschema:"What to choose the agent by, in place of text."`
	TaskID    string        `json:"taskId,omitempty" jsonschema:"The task whose question this answers."`
	ContextID string        `json:"contextId,omitempty" jsonschema:"Continues an earlier conversation with its agent."`
	MessageID string        `json:"messageId,omitempty" jsonschema:"Any unique text. A repeat with the same one gets the first result and does not reach the agent."`
	reading
}

type fileInput struct {
	URL       string `json:"url,omitempty" jsonschema:"Where the agent can fetch it. Give this or text."`
	Text      string `json:"text,omitempty" jsonschema:"Its content."`
	Filename  string `json:"filename,omitempty"`
	MediaType string `json:"mediaType,omitempty"`
}

type outputInput struct {
	TaskID     string `json:"taskId"`
	ArtifactID string `json:"artifactId,omitempty" jsonschema:"All artifacts if left out."`
}

// reading says how long to wait for a task, and which of its output to show.
type reading struct {
	WaitSeconds *float64 `json:"waitSeconds,omitempty" jsonschema:"How long to wait for the task to end or ask: 0 to 600, 25 by default."`
	Offset      int      `json:"offset,omitempty" jsonschema:"Where to go on with a long output, as next says."`
}

func (r reading) wait(c *call) (time.Duration, error) {
	switch {
	case r.Offset < 0:
		return 0, refuse("offset cannot be negative")
	case r.WaitSeconds == nil:
		return defaultWait, nil
	case *r.WaitSeconds < 0 || *r.WaitSeconds > maxWaitSeconds:
		return 0, refuse("waitSeconds must be from 0 to %d; to wait longer, call get_task again", maxWaitSeconds)
	}
	wait := time.Duration(*r.WaitSeconds * float64(time.Second))
	if c.progress == nil {
		wait = min(wait, maxSilentWait)
	}
	return wait, nil
}

func (in *delegateInput) request() (*a2aproxy.Request, error) {
	message := &wire.Message{ID: in.MessageID, TaskID: in.TaskID, ContextID: in.ContextID, Role: wire.RoleUser}
	request := &a2aproxy.Request{Send: wire.SendRequest{Message: message}, Query: in.Query}
	if in.Text != "" {
		message.Parts = append(message.Parts, wire.TextPart(in.Text))
	}
	if data := given(in.Data); data != nil {
		message.Parts = append(message.Parts, wire.DataPart(data))
	}
	for _, file := range in.Files {
		switch {
		case (file.URL == "") == (file.Text == ""):
			return nil, refuse("give each file either a url or its text")
		case file.URL != "":
			message.Parts = append(message.Parts, wire.URLPart(file.Filename, file.MediaType, file.URL))
		default:
			message.Parts = append(message.Parts, wire.FilePart(file.Filename, file.MediaType, []byte(file.Text)))
		}
	}
	for _, input := range in.Inputs {
		request.Inputs = append(request.Inputs, a2aproxy.Input(input))
	}
	switch {
	case len(message.Parts) == 0 && len(in.Inputs) == 0:
		return nil, refuse("there is nothing to send: give text, data, files or inputs")
	case message.ID == "" && in.Offset > 0:
		return nil, refuse("offset needs the messageId of the first call, or the request would be sent again; for a task, use get_task")
	case message.ID == "":
		message.ID = uuid.Must(uuid.NewV7()).String()
	}
	return request, nil
}

func (d *door) delegate(ctx context.Context, c *call, in *delegateInput) (taskResult, error) {
	wait, err := in.wait(c)
	if err != nil {
		return taskResult{}, err
	}
	request, err := in.request()
	if err != nil {
		return taskResult{}, err
	}
	var routed *a2aproxy.Delegation
	task, message, err := follow(ctx, c, wait, func(ctx context.Context) wire.Stream {
		send := &wire.Call{Agent: in.Agent, Version: wire.V1, Extensions: wire.Extensions(c.header), Header: c.header}
		return d.Proxy.DelegateStream(ctx, send, request, func(to *a2aproxy.Delegation) { routed = to })
	})
	if err != nil {
		return taskResult{}, err
	}
	result := resultOf(c, routed.Agent, task, message, in.Offset)
	if routed.Skill != nil {
		result.Confidence, result.Untrusted.Skill = hundredths(routed.Confidence), name(routed.Skill.ID)
	}
	if task == nil && result.NextOffset > 0 {
		result.Next = fmt.Sprintf("There is more. Call delegate with the same arguments, messageId %q and offset %d; the agent is not asked again.",
			request.Send.Message.ID, result.NextOffset)
	}
	return result, nil
}

// follow returns the task of a stream as it is when the stream or the wait
// ends, or else the bare message that came in its place. The wait never cuts
// off the first event, which has the task's id.
func follow(ctx context.Context, c *call, wait time.Duration, open func(context.Context) wire.Stream) (*wire.Task, *wire.Message, error) {
	deadline := time.Now().Add(wait)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var task *wire.Task
	var timer *time.Timer
	for events, err := range open(ctx) {
		if err != nil && task == nil {
			return nil, nil, err
		}
		for _, event := range events {
			if task == nil && event.Message != nil {
				return nil, event.Message, nil
			}
			if task == nil {
				task = &wire.Task{}
			}
			task.Apply(event)
		}
		if !task.Status.State.Settled() {
			c.progress.report(task)
		}
		if timer == nil {
			timer = time.AfterFunc(time.Until(deadline), cancel)
			defer timer.Stop()
		}
	}
	return task, nil, nil
}

type taskInput struct {
	TaskID string `json:"taskId"`
}

type getTaskInput struct {
	taskInput
	reading
}

func (d *door) getTask(ctx context.Context, c *call, in *getTaskInput) (taskResult, error) {
	wait, err := in.wait(c)
	if err != nil {
		return taskResult{}, err
	}
	record, err := d.Proxy.Task(ctx, in.TaskID)
	if err != nil {
		return taskResult{}, err
	}
	if record.Task != nil && !record.Task.Status.State.Settled() && wait > 0 {
		// If the agent is no longer open to the caller, the task can still be read.
		if later, _, err := follow(ctx, c, wait, func(ctx context.Context) wire.Stream {
			return untilQuestion(d.Proxy.Stream(ctx, in.TaskID, "", false))
		}); err == nil {
			record.Task = later
		}
	}
	return resultOf(c, record.Agent, record.Task, record.Message, in.Offset), nil
}

// untilQuestion also ends a stream that opens on a task which has just paused.
func untilQuestion(stream wire.Stream) wire.Stream {
	return func(yield func([]wire.Event, error) bool) {
		for events, err := range stream {
			if !yield(events, err) || len(events) > 0 && events[len(events)-1].State().Paused() {
				return
			}
		}
	}
}

func (d *door) cancelTask(ctx context.Context, c *call, in *taskInput) (taskResult, error) {
	record, err := d.Proxy.Cancel(ctx, in.TaskID)
	if err != nil {
		return taskResult{}, err
	}
	if record.Task == nil { // an admin cancelled another caller's task
		state, _ := wire.ParseState(record.Summary.State)
		record.Task = &wire.Task{ID: record.Summary.ID, Status: wire.Status{State: state}}
	}
	return resultOf(c, record.Agent, record.Task, nil, 0), nil
}
