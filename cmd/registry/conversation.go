package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/period"
	"a2aregistry/internal/problem"
	"a2aregistry/wire"
	"a2aregistry/wire/artifact"
)

const (
	// A broken stream is tried again for long enough to outlast a restart.
	reconnectFor      = time.Minute
	reconnectInterval = 500 * time.Millisecond
)

var errStreamEnded = errors.New("the stream ended before the task did")

// conversation follows one task from the command line, through its pauses.
type conversation struct {
	app     *app
	client  *client.Client
	script  *transcript
	answers *bufio.Reader
	// output is the folder to save artifacts in, if any.
	output string
	// throughPauses makes watch wait for the task's end.
	throughPauses bool

	// result is the chosen agent, and the task or message as streamed so far.
	result    rest.Delegation
	messageID string
	lastEvent string
}

func (a *app) conversation(c *client.Client, output string) *conversation {
	return &conversation{app: a, client: c, script: a.transcript(), answers: bufio.NewReader(a.stdin), output: output}
}

// send delegates a message and follows the task until it ends or pauses.
func (c *conversation) send(ctx context.Context, request rest.DelegateRequest) error {
	request.Stream, c.messageID = true, request.Message.ID
	heard, err := c.read(c.client.Events(ctx, http.MethodPost, "/v1/delegate", request, ""), func(event wire.Event) bool {
		// The snapshot that opens the reply to an answer may still be paused.
		return event.Status != nil && event.State().Settled()
	})
	if heard && c.result.Task != nil {
		return c.resume(ctx, err)
	}
	dial, _ := errors.AsType[*net.OpError](err)
	if broken := errors.Is(err, client.ErrUnreachable) || errors.Is(err, errStreamEnded); broken && (dial == nil || dial.Op != "dial") {
		return fmt.Errorf("%w\nThe agent may have the message. To find out without sending it twice, repeat it with --message-id %s", err, c.messageID)
	}
	return err
}

// watch follows a task from the last event that was seen.
func (c *conversation) watch(ctx context.Context) (heard bool, err error) {
	path := client.Path("/v1/tasks/%s/stream?follow=%s", c.result.Task.ID, strconv.FormatBool(c.throughPauses))
	return c.read(c.client.Events(ctx, http.MethodGet, path, nil, c.lastEvent), func(event wire.Event) bool {
		return event.State().Terminal() || event.State().Paused() && !c.throughPauses
	})
}

// resume takes up a stream that ended with err, if another try can help.
func (c *conversation) resume(ctx context.Context, err error) error {
	for deadline := time.Now().Add(reconnectFor); transient(err) && time.Now().Before(deadline); {
		waiting := c.app.progress("Reconnecting to the registry")
		period.Sleep(ctx, reconnectInterval)
		waiting.stop()
		var heard bool
		if heard, err = c.watch(ctx); heard {
			deadline = time.Now().Add(reconnectFor)
		}
	}
	if c.script.endLine(); transient(err) || ctx.Err() != nil {
		c.app.notef("The task goes on. To follow it: registry tasks watch %s\n", c.result.Task.ID)
	}
	return err
}

// transient reports whether err is the fault of the way to the registry. A
// failure of the agent comes with data, and would only be repeated.
func transient(err error) bool {
	if refusal, refused := errors.AsType[*problem.Problem](err); refused {
		return refusal.Status == http.StatusServiceUnavailable || refusal.Status >= http.StatusBadGateway && refusal.Data == nil
	}
	return errors.Is(err, client.ErrUnreachable) || errors.Is(err, errStreamEnded)
}

// read takes in a stream until it ends or an event is the last that is wanted.
// It reports whether it heard anything of the task.
func (c *conversation) read(events iter.Seq2[client.Event, error], last func(wire.Event) bool) (heard bool, err error) {
	for received, err := range events {
		if err != nil {
			return heard, err
		}
		switch data := []byte(received.Data); received.Type {
		case "error":
			refusal := problem.Internal()
			return heard, cmp.Or(json.Unmarshal(data, refusal), error(refusal))
		case "route":
			if err := c.route(data); err != nil {
				return heard, err
			}
		case "":
			var event wire.Event
			if err := wire.Unmarshal(data, &event); err != nil {
				return heard, err
			}
			heard, c.lastEvent = true, cmp.Or(received.LastEventID, c.lastEvent)
			if c.apply(event); last(event) {
				return heard, nil
			}
		}
	}
	if !heard || c.result.Task != nil && !c.result.Task.Status.State.Settled() {
		return heard, errStreamEnded
	}
	return heard, nil
}

func (c *conversation) route(data []byte) error {
	if c.result.Agent.ID != "" {
		return nil // an answer goes where the question came from
	}
	err := json.Unmarshal(data, &c.result)
	if err == nil && !c.app.json {
		c.app.noteRoute(c.result)
	}
	return err
}

func (c *conversation) apply(event wire.Event) {
	if c.result.Task == nil && event.Message != nil {
		c.result.Message = event.Message
	} else if !event.Empty() {
		taskID, contextID := event.IDs()
		c.result.Task = cmp.Or(c.result.Task, &wire.Task{ID: taskID, ContextID: contextID})
		c.result.Task.Apply(event)
	}
	if !c.app.json {
		c.script.show(event)
	}
}

// finish answers pauses while a person is there to ask, and reports the outcome.
func (c *conversation) finish(ctx context.Context) error {
	for c.app.interactive && !c.app.json && c.result.Task != nil && c.result.Task.Status.State.Paused() {
		answer := c.ask(ctx)
		if answer == "" {
			break
		}
		c.script.status = wire.Status{State: wire.StateWorking} // which goes without saying
		if err := c.send(ctx, rest.DelegateRequest{TaskID: c.result.Task.ID, Message: newMessage("", wire.TextPart(answer))}); err != nil {
			return err
		}
	}
	c.script.endLine()
	if err := c.app.print(c.result, func() {}); err != nil {
		return err
	}
	unsaved, outcome := c.save(), c.outcome()
	if unsaved != nil {
		c.app.notef("registry: %s\n", prose(unsaved.Error())) // standard output has its result
		return exit(exitFailed, nil)
	}
	return outcome
}

// ask returns a line from the person, or "" if they would rather answer later.
func (c *conversation) ask(ctx context.Context) string {
	c.app.notef("> ")
	typed := make(chan string, 1)
	go func() {
		line, _ := c.answers.ReadString('\n') // the end of input is no answer
		typed <- line
	}()
	var line string
	select {
	case line = <-typed:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(line, "\n") {
		c.app.notef("\n")
	}
	return strings.TrimSpace(line)
}

func (c *conversation) save() error {
	artifacts := artifact.Of(c.result.Task, c.result.Message)
	if c.output != "" {
		paths, err := saveArtifacts(c.output, artifacts)
		for _, path := range paths {
			c.app.notef("Saved %s\n", path)
		}
		return err
	}
	isFile := func(part wire.Part) bool { return part.Kind == wire.KindRaw }
	if !c.app.json && slices.ContainsFunc(artifacts, func(a wire.Artifact) bool { return slices.ContainsFunc(a.Parts, isFile) }) {
		advice := "repeat this with --message-id " + c.messageID
		if c.result.Task != nil {
			advice = "registry tasks save " + c.result.Task.ID
		}
		c.app.notef("To save the files: %s --output FOLDER\n", advice)
	}
	return nil
}

func (c *conversation) outcome() error {
	task := c.result.Task
	switch {
	case task == nil:
		return nil
	case c.app.json:
	case task.Status.State.Paused():
		c.app.notef("To answer: registry send --task %s \"...\"\n", task.ID)
	default:
		c.app.notef("Task %s, in context %s\n", task.ID, task.ContextID)
	}
	switch state := task.Status.State; {
	case state.Paused():
		return exit(exitPaused, nil)
	case state != wire.StateCompleted:
		return exit(exitFailed, nil)
	}
	return nil
}

func newMessage(id string, parts ...wire.Part) *wire.Message {
	return &wire.Message{ID: cmp.Or(id, strings.ToLower(rand.Text())), Role: wire.RoleUser, Parts: parts}
}
