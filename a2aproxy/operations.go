package a2aproxy

import (
	"context"
	"encoding/base64"
	"slices"

	"github.com/google/uuid"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/a2aproxy/push"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// These are the operations of A2A, as the bindings call them. ListTasks is in
// list.go, and package proxycard answers GetExtendedAgentCard.

// SendMessage sends to the agent that the call names, or else to the best one.
func (p *Proxy) SendMessage(ctx context.Context, call *wire.Call, request *wire.SendRequest) (wire.Event, error) {
	delegation, err := p.Delegate(ctx, call, &Request{Send: *request})
	if err != nil {
		return wire.Event{}, err
	}
	return wire.Event{Task: delegation.Task, Message: delegation.Message}, nil
}

// SendStreamingMessage streams until the task ends or pauses, whether or not
// the agent can stream.
func (p *Proxy) SendStreamingMessage(ctx context.Context, call *wire.Call, request *wire.SendRequest) wire.Stream {
	return p.DelegateStream(ctx, call, &Request{Send: *request}, func(*Delegation) {})
}

func (p *Proxy) calledTask(ctx context.Context, call *wire.Call, id string) (*store.Task, error) {
	caller, err := callerOf(ctx)
	if err != nil {
		return nil, err
	}
	return p.ownTask(ctx, caller, call.Agent, id)
}

// GetTask answers from the ledger, without asking the agent.
func (p *Proxy) GetTask(ctx context.Context, call *wire.Call, request *wire.GetTaskRequest) (*wire.Task, error) {
	row, err := p.calledTask(ctx, call, request.ID)
	if err != nil {
		return nil, err
	}
	task, err := p.load(ctx, row)
	if err != nil {
		return nil, err
	}
	return task.WithHistory(request.HistoryLength), nil
}

// CancelTask asks the agent to cancel. A task already cancelled is returned as it is.
func (p *Proxy) CancelTask(ctx context.Context, call *wire.Call, request *wire.TaskRequest) (*wire.Task, error) {
	row, err := p.calledTask(ctx, call, request.ID)
	if err == nil {
		row, err = p.cancel(ctx, row, request.Metadata)
	}
	if err != nil {
		return nil, err
	}
	return p.load(ctx, row)
}

// SubscribeToTask streams an open task. With a Last-Event-ID it gives exactly
// the events after that one, even if the task has finished since.
func (p *Proxy) SubscribeToTask(ctx context.Context, call *wire.Call, request *wire.TaskRequest) wire.Stream {
	return func(yield func([]wire.Event, error) bool) {
		task, err := p.calledTask(ctx, call, request.ID)
		if err == nil && call.LastEventID == "" && ledger.State(task).Terminal() {
			err = errFinished(task, "be subscribed to; use GetTask")
		}
		if err != nil {
			yield(nil, err)
			return
		}
		p.streamTask(ctx, task, call.LastEventID, false, yield)
	}
}

// attached names a webhook that came with a message after its URL, so that
// sending it with every message makes one webhook and not many.
func attached(config *wire.PushConfig) wire.PushConfig {
	named := *config
	if named.ID == "" {
		named.ID = uuid.NewSHA1(uuid.NameSpaceURL, []byte(config.URL)).String()
	}
	return named
}

// CreatePushConfig adds a webhook to a task, or replaces the one with that id.
func (p *Proxy) CreatePushConfig(ctx context.Context, call *wire.Call, config *wire.PushConfig) (*wire.PushConfig, error) {
	task, err := p.calledTask(ctx, call, config.TaskID)
	if err != nil {
		return nil, err
	}
	return p.webhooks.Put(ctx, task, attached(config), task.Seq)
}

// GetPushConfig returns a webhook, or the task's first if the request names none.
func (p *Proxy) GetPushConfig(ctx context.Context, call *wire.Call, request *wire.PushConfigRequest) (*wire.PushConfig, error) {
	list, err := p.ListPushConfigs(ctx, call, &wire.ListPushConfigsRequest{TaskID: request.TaskID})
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(list.Configs, func(config wire.PushConfig) bool { return request.ID == "" || config.ID == request.ID })
	if at < 0 {
		return nil, wire.Errorf(wire.TaskNotFound, "task %s has no push notification config %.100q", request.TaskID, request.ID)
	}
	return &list.Configs[at], nil
}

// ListPushConfigs returns a task's webhooks by id.
func (p *Proxy) ListPushConfigs(ctx context.Context, call *wire.Call, request *wire.ListPushConfigsRequest) (*wire.PushConfigList, error) {
	task, err := p.calledTask(ctx, call, request.TaskID)
	if err != nil {
		return nil, err
	}
	after, err := base64.RawURLEncoding.DecodeString(request.PageToken)
	if err != nil {
		return nil, wire.Errorf(wire.InvalidParams, "the page token is not one that an earlier page gave")
	}
	configs, err := p.webhooks.Configs(ctx, task.ID)
	if err != nil {
		return nil, err
	}
	list := &wire.PushConfigList{Configs: slices.DeleteFunc(configs, func(config wire.PushConfig) bool { return config.ID <= string(after) })}
	if size := request.PageSize; size > 0 && len(list.Configs) > size {
		list.Configs, list.NextPageToken = list.Configs[:size], base64.RawURLEncoding.EncodeToString([]byte(list.Configs[size-1].ID))
	}
	return list, nil
}

// DeletePushConfig removes a webhook if it exists.
func (p *Proxy) DeletePushConfig(ctx context.Context, call *wire.Call, request *wire.PushConfigRequest) error {
	task, err := p.calledTask(ctx, call, request.TaskID)
	if err != nil {
		return err
	}
	return p.webhooks.Delete(ctx, task.ID, request.ID)
}

// Deliveries says how each of a task's webhooks is faring. It holds no content,
// so an admin may read it for any task.
func (p *Proxy) Deliveries(ctx context.Context, id string) ([]push.Delivery, error) {
	task, err := p.reach(ctx, id, "")
	if err != nil {
		return nil, err
	}
	return p.webhooks.Deliveries(ctx, task.ID)
}
