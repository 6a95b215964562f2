package rest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"a2aregistry/a2aproxy"
	"a2aregistry/a2aproxy/push"
	"a2aregistry/auth"
	"a2aregistry/internal/problem"
	"a2aregistry/internal/sse"
	"a2aregistry/wire"
)

const tasksTag = "Tasks"

// TaskReply is a task, with its agent and summary.
type TaskReply = a2aproxy.Record

// TaskPage is a page of tasks, without their content.
type TaskPage struct {
	Tasks []a2aproxy.Summary `json:"tasks"`
	Next  string             `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

// Timeline is a page of what happened in a task.
type Timeline struct {
	Events []a2aproxy.Step `json:"events"`
	Next   int64           `json:"next,omitempty" doc:"Give this as from for the next page, if there is one."`
}

// Deliveries says how each of a task's webhooks is faring.
type Deliveries struct {
	Deliveries []push.Delivery `json:"deliveries"`
}

// AgentError is the data of a problem that an A2A error caused.
type AgentError struct {
	Code wire.Code `json:"code"`
	Data wire.Raw  `json:"data,omitempty"`
}

// StreamEvent describes each event of a stream.
type StreamEvent struct {
	Event string `json:"event,omitempty" enum:"message,route,error" doc:"Left out for an A2A event."`
	ID    string `json:"id,omitempty" doc:"Give it as Last-Event-ID to resume after this event."`
	Data  string `json:"data" doc:"JSON: an A2A 1.0 stream response, a Delegation for route, or a Problem for error."`
}

// TaskPath names a task.
type TaskPath struct {
	ID string `path:"id"`
}

// Tasks registers delegation, tasks, and agents' health.
func Tasks(api *API, proxy *a2aproxy.Proxy) {
	describeA2A(api)
	delegateRoute(api, proxy)
	listTasksRoute(api, proxy)
	taskRoutes(api, proxy)
	streamRoute(api, proxy)
	handle(api, taskRoute("getAgentHealth", http.MethodGet, "/v1/agents/{id}/health", "Show an agent's health, as this replica has seen it in real traffic"),
		func(_ context.Context, caller auth.Caller, in *AgentPath) (a2aproxy.Health, error) {
			return told(proxy.Health(caller, in.ID))
		})
}

func taskRoute(id, method, path, summary string) route {
	return route{ID: id, Method: method, Path: path, Tag: tasksTag, Summary: summary, Errors: taskStatuses()}
}

func listTasksRoute(api *API, proxy *a2aproxy.Proxy) {
	type input struct {
		Agent     string    `query:"agent"`
		State     string    `query:"state" doc:"Such as working or input-required. replied and refused select messages that opened no task."`
		ContextID string    `query:"contextId"`
		Since     time.Time `query:"since" doc:"The earliest last change."`
		Caller    string    `query:"caller" doc:"Another caller's tasks, for an admin."`
		All       bool      `query:"all" doc:"Every caller's tasks, for an admin."`
		Cursor    string    `query:"cursor"`
		Limit     int       `query:"limit" minimum:"1" maximum:"500" default:"50"`
	}
	handle(api, taskRoute("listTasks", http.MethodGet, "/v1/tasks", "List your tasks, the latest first"),
		func(ctx context.Context, _ auth.Caller, in *input) (TaskPage, error) {
			tasks, next, err := proxy.List(ctx, a2aproxy.TaskQuery{
				Caller: in.Caller, All: in.All, Agent: in.Agent, Context: in.ContextID, State: in.State, Since: in.Since, Cursor: in.Cursor, Limit: in.Limit,
			})
			return told(TaskPage{Tasks: tasks, Next: next}, err)
		})
}

func taskRoutes(api *API, proxy *a2aproxy.Proxy) {
	type getInput struct {
		TaskPath
		Content bool `query:"content" default:"true" doc:"An admin's reading of another caller's content is audited."`
	}
	handle(api, taskRoute("getTask", http.MethodGet, "/v1/tasks/{id}", "Show a task"),
		func(ctx context.Context, _ auth.Caller, in *getInput) (*TaskReply, error) {
			if !in.Content {
				return told(proxy.Describe(ctx, in.ID))
			}
			return told(proxy.Task(ctx, in.ID))
		})
	handle(api, taskRoute("cancelTask", http.MethodPost, "/v1/tasks/{id}/cancel", "Ask the agent to cancel a task"),
		func(ctx context.Context, _ auth.Caller, in *TaskPath) (*TaskReply, error) {
			return told(proxy.Cancel(ctx, in.ID))
		})
	type timelineInput struct {
		TaskPath
		From  int64 `query:"from" minimum:"0" doc:"The id of the first event."`
		Limit int   `query:"limit" minimum:"1" maximum:"500" default:"100"`
	}
	handle(api, taskRoute("getTaskTimeline", http.MethodGet, "/v1/tasks/{id}/events", "Show a task's requests and events, in order"),
		func(ctx context.Context, _ auth.Caller, in *timelineInput) (Timeline, error) {
			steps, next, err := proxy.Timeline(ctx, in.ID, in.From, in.Limit)
			return told(Timeline{Events: steps, Next: next}, err)
		})
	handle(api, taskRoute("listDeliveries", http.MethodGet, "/v1/tasks/{id}/deliveries", "Show how a task's webhooks are faring"),
		func(ctx context.Context, _ auth.Caller, in *TaskPath) (Deliveries, error) {
			deliveries, err := proxy.Deliveries(ctx, in.ID)
			return told(Deliveries{deliveries}, err)
		})
}

func streamRoute(api *API, proxy *a2aproxy.Proxy) {
	type input struct {
		TaskPath
		StreamHeaders
		Follow bool `query:"follow" doc:"Go on through pauses, until the task ends."`
	}
	r := taskRoute("streamTask", http.MethodGet, "/v1/tasks/{id}/stream", "Stream a task and then its events, until it ends or next pauses")
	r.Produces = map[string]any{sse.MediaType: StreamEvent{}}
	handleRaw(api, r, func(ctx context.Context, _ auth.Caller, in *input, w http.ResponseWriter) error {
		return api.relay(ctx, r, sse.New(w, sse.DefaultHeartbeat), proxy.Stream(ctx, in.ID, in.LastEventID, in.Follow))
	})
}

// relay writes a stream. Once it has begun, a failure is an event named error.
func (a *API) relay(ctx context.Context, r route, out *sse.Writer, stream wire.Stream) error {
	defer out.Stop()
	for events, err := range stream {
		if err != nil && !out.Stop() {
			return taskProblem(err)
		}
		if err != nil {
			_ = sendJSON(out, "error", a.translate(ctx, r, taskProblem(err))) // there is no one else to tell
			break
		}
		gone := out.Send(func(batch sse.Batch) {
			buf := make([]byte, 0, 1024)
			for i := range events {
				batch.Event("", events[i].ID, wire.V1.Pieces(buf, &events[i])...)
			}
		})
		if gone != nil {
			break
		}
	}
	return nil
}

func sendJSON(out *sse.Writer, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return out.Send(func(batch sse.Batch) { batch.Event(name, "", data) })
}

// taskStatuses only describes: taskProblem does the translating.
func taskStatuses() statuses {
	return statuses{
		{nil, http.StatusBadRequest}, {nil, http.StatusForbidden}, {nil, http.StatusNotFound},
		{nil, http.StatusConflict}, {nil, http.StatusBadGateway},
	}
}

func told[T any](value T, err error) (T, error) { return value, taskProblem(err) }

// taskProblem turns an A2A error into a problem, and leaves any other alone.
func taskProblem(err error) error {
	failure, ok := errors.AsType[*wire.Error](err)
	if !ok {
		return err
	}
	status := failure.HTTPStatus()
	switch {
	// Said by an agent, these would read as if the registry had said them.
	case failure.Status == http.StatusUnauthorized, failure.Status == http.StatusForbidden, status == http.StatusInternalServerError:
		status = http.StatusBadGateway
	case failure.Code == wire.TaskNotCancelable, failure.Code == wire.UnsupportedOperation:
		status = http.StatusConflict
	}
	refusal := problem.New(status, "%s", failure.Message).After(failure.RetryAfter)
	refusal.Data = AgentError{Code: failure.Code, Data: failure.Data}
	if noFit, ok := errors.AsType[*a2aproxy.NoFitError](err); ok {
		refusal.Data = NoFit{Candidates: append([]a2aproxy.Candidate{}, noFit.Candidates...)}
	}
	return refusal
}

// a2aObject stands in the description for a type that A2A defines.
type a2aObject struct{}

// Schema implements huma.SchemaProvider.
func (a2aObject) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true, Description: "An A2A 1.0 object, in its JSON form."}
}

func describeA2A(api *API) {
	for _, value := range []any{wire.Task{}, wire.Message{}, wire.Event{}} {
		api.OpenAPI().Components.Schemas.RegisterTypeAlias(reflect.TypeOf(value), reflect.TypeFor[a2aObject]())
	}
}
