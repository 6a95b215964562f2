package rest

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"a2aregistry/a2aproxy"
	"a2aregistry/a2aproxy/binding"
	"a2aregistry/auth"
	"a2aregistry/index"
	"a2aregistry/internal/problem"
	"a2aregistry/internal/sse"
	"a2aregistry/wire"
)

// DelegateRequest is a message, and how to find its agent.
type DelegateRequest struct {
	Text      string           `json:"text,omitempty" doc:"The request in words. Give this, message or inputs."`
	Message   *wire.Message    `json:"message,omitempty" doc:"An A2A 1.0 message. Its messageId and role may be left out."`
	Inputs    []a2aproxy.Input `json:"inputs,omitempty" doc:"Artifacts of your tasks, whose parts are added to the message."`
	MessageID string           `json:"messageId,omitempty" doc:"Makes it safe to send the same request again: the agent sees one message."`
	TaskID    string           `json:"taskId,omitempty" doc:"The task to continue, such as one that asks for input."`
	ContextID string           `json:"contextId,omitempty" doc:"The conversation to continue. It stays with its agent unless you give agent, query or filter."`

	Agent             string       `json:"agent,omitempty" doc:"The agent's id, to skip the search."`
	Query             string       `json:"query,omitempty" doc:"What to search for in place of the message's text."`
	Filter            index.Filter `json:"filter,omitzero" required:"false"`
	MinConfidence     *float64     `json:"minConfidence,omitempty" minimum:"0" maximum:"1" doc:"Below this nothing is sent. The default is the search's threshold."`
	FailoverAnyDomain bool         `json:"failoverAnyDomain,omitempty" doc:"If the best agent provably never received the message, let it go to another domain's."`

	DryRun              bool     `json:"dryRun,omitempty" doc:"Send nothing, and return the ranked candidates."`
	ReturnImmediately   bool     `json:"returnImmediately,omitempty" doc:"Answer after the agent's first reply, without waiting for the task to end or pause."`
	Stream              bool     `json:"stream,omitempty" doc:"Answer with server-sent events: one named route, and then A2A events."`
	Webhook             *Webhook `json:"webhook,omitempty" doc:"Where to push the task's events."`
	AcceptedOutputModes []string `json:"acceptedOutputModes,omitempty"`
	HistoryLength       *int     `json:"historyLength,omitempty" minimum:"0"`
	Metadata            wire.Raw `json:"metadata,omitempty" doc:"The A2A request's metadata, passed to the agent."`
}

// Webhook is a push notification configuration, as A2A spells it.
type Webhook struct {
	URL            string                 `json:"url"`
	ID             string                 `json:"id,omitempty"`
	Token          string                 `json:"token,omitempty" doc:"Sent in the X-A2A-Notification-Token header."`
	Authentication *WebhookAuthentication `json:"authentication,omitempty" doc:"Sent in the Authorization header."`
}

// WebhookAuthentication is the Authorization header that a webhook wants.
type WebhookAuthentication struct {
	Scheme      string `json:"scheme" example:"Bearer"`
	Credentials string `json:"credentials"`
}

func (w *Webhook) config() *wire.PushConfig {
	if w == nil {
		return nil
	}
	return &wire.PushConfig{ID: w.ID, URL: w.URL, Token: w.Token, Authentication: (*wire.Authentication)(w.Authentication), Version: wire.V1}
}

// UnmarshalJSONFrom refuses an unknown field, since a mistyped dryRun would send.
func (r *DelegateRequest) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type fields DelegateRequest
	return json.UnmarshalDecode(decoder, (*fields)(r), json.RejectUnknownMembers(true))
}

// Delegation says where a message went, why, and what came of it.
type Delegation = a2aproxy.Delegation

// NoFit is the data of the problem that says that no agent fits.
type NoFit struct {
	Candidates []a2aproxy.Candidate `json:"candidates"`
}

// StreamHeaders are the headers that an operation with a stream reads.
type StreamHeaders struct {
	LastEventID string `header:"Last-Event-ID" doc:"Resumes a stream after that event."`
}

type delegateInput struct {
	StreamHeaders
	Body   DelegateRequest
	header http.Header
}

// Resolve keeps the request's headers, of which the proxy passes a few on.
func (in *delegateInput) Resolve(call huma.Context) []error {
	in.header = humagin.Unwrap(call).Request.Header
	return nil
}

func delegateRoute(api *API, proxy *a2aproxy.Proxy) {
	r := route{
		ID: "delegate", Method: http.MethodPost, Path: "/v1/delegate", Tag: tasksTag,
		Summary:     "Find the best agent and send it a message",
		Description: "Waits until the task ends or pauses, unless told otherwise. If no agent fits, nothing is sent, and the 404 has the nearest candidates in its data.",
		Errors:      taskStatuses(), MaxBodyBytes: binding.MaxRequestBytes, SkipValidation: true,
		Produces: map[string]any{"application/json": Delegation{}, sse.MediaType: StreamEvent{}},
	}
	handleRaw(api, r, func(ctx context.Context, _ auth.Caller, in *delegateInput, w http.ResponseWriter) error {
		request, err := in.Body.request()
		if err != nil {
			return err
		}
		call := &wire.Call{Agent: in.Body.Agent, Version: wire.V1, Extensions: wire.Extensions(in.header), Header: in.header, LastEventID: in.LastEventID}
		var delegation *Delegation
		switch {
		case in.Body.DryRun:
			delegation, err = proxy.DryRun(ctx, call, request)
		case in.Body.Stream:
			out := sse.New(w, sse.DefaultHeartbeat)
			return api.relay(ctx, r, out, proxy.DelegateStream(ctx, call, request, func(routed *Delegation) {
				out.Header(func(header http.Header) { wire.V1.SetExtensions(header, call.Activated) })
				_ = sendJSON(out, "route", routed) // the next write fails too
			}))
		default:
			delegation, err = proxy.Delegate(ctx, call, request)
		}
		if err != nil {
			return taskProblem(err)
		}
		wire.V1.SetExtensions(w.Header(), call.Activated)
		return api.writeJSON(w, delegation)
	})
}

func (r *DelegateRequest) request() (*a2aproxy.Request, error) {
	var message wire.Message
	if r.Message != nil {
		message = *r.Message
	}
	if r.Text != "" {
		message.Parts = slices.Insert(message.Parts, 0, wire.TextPart(r.Text))
	}
	if r.DryRun && r.Query != "" && len(message.Parts) == 0 {
		message.Parts = []wire.Part{wire.TextPart(r.Query)}
	}
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	switch {
	case len(message.Parts) == 0 && len(r.Inputs) == 0:
		return nil, problem.New(http.StatusUnprocessableEntity, "there is nothing to send: give text, a message with parts, or inputs")
	case differ(r.MessageID, message.ID), differ(r.TaskID, message.TaskID), differ(r.ContextID, message.ContextID):
		return nil, problem.New(http.StatusUnprocessableEntity, "messageId, taskId or contextId differs from the one in message; give each once")
	case r.MinConfidence != nil && (*r.MinConfidence < 0 || *r.MinConfidence > 1):
		return nil, problem.New(http.StatusUnprocessableEntity, "minConfidence must be from 0 to 1")
	}
	if message.ID = cmp.Or(message.ID, r.MessageID); message.ID == "" {
		message.ID = uuid.Must(uuid.NewV7()).String()
	}
	message.TaskID, message.ContextID = cmp.Or(message.TaskID, r.TaskID), cmp.Or(message.ContextID, r.ContextID)
	message.Role = cmp.Or(message.Role, wire.RoleUser)
	return &a2aproxy.Request{
		Send: wire.SendRequest{Message: &message, Metadata: r.Metadata, Config: wire.SendConfig{
			AcceptedOutputModes: r.AcceptedOutputModes, Push: r.Webhook.config(), HistoryLength: r.HistoryLength, ReturnImmediately: r.ReturnImmediately,
		}},
		Query: r.Query, Filter: r.Filter, MinConfidence: r.MinConfidence, FailoverAnyDomain: r.FailoverAnyDomain, Inputs: r.Inputs,
	}, nil
}
