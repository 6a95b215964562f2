package a2aproxy

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// This file holds the only two paths to forward, and so to an agent. Each first
// commits the message's retry key, and what follows depends on the outcome:
//
//	outcome        first message            later message
//	a reply        recorded; followed       recorded; followed
//	an error       recorded                 recorded
//	not delivered  row deleted, key freed   key freed
//	unknown        task failed, saying so   task read again from the agent
//
// A crash in between leaves the key taken, and counts as unknown.

// order is a caller's message on its way.
type order struct {
	caller  auth.Caller
	call    *wire.Call
	request *wire.SendRequest
	key     []byte
}

// notSent wraps an error after which another agent may be tried.
type notSent struct{ error }

func (e notSent) Unwrap() error { return e.error }

// open sends a message that names no task.
func (p *Proxy) open(ctx context.Context, o *order, agent *catalog.Agent, skillID string) (*reply, error) {
	message := o.request.Message
	task := store.Task{
		ID: store.NewTaskID(), RetryKey: o.key, Caller: o.caller.ID, ContextID: message.ContextID,
		AgentID: agent.ID, SkillID: skillID, Revision: agent.Revision, SigningKey: agent.Key,
		Extensions: strings.ToValidUTF8(strings.Join(o.call.Extensions, " "), "\uFFFD"),
	}
	var err error
	if task.AgentContextID, err = p.agentContext(ctx, task.Caller, agent.ID, message.ContextID); err != nil {
		return nil, err
	}
	var hook *store.Webhook
	if config := o.request.Config.Push; config != nil {
		if hook, err = p.webhooks.Prepare(&task, attached(config)); err != nil {
			return nil, err
		}
	}
	out, err := p.prepare(ctx, o, agent, &task)
	if err != nil {
		return nil, err
	}
	defer out.release()
	task.Credential = out.grant.Key()
	addRefs(&task, message)

	lease, err := p.ledger.Begin(task, message, hook)
	if err != nil {
		return nil, err
	}
	first, rest, err := p.traced(ctx, &task, out)
	if undelivered(err) {
		lease.Abandon()
		if upstream.OutcomeOf(err) == upstream.NotSent {
			return nil, notSent{told(err)}
		}
		return nil, told(err)
	}
	o.call.Activated = out.target.Activated
	r := &reply{proxy: p, caller: o.caller, task: lease.Row, outcome: 1, view: &ledger.View{}, watch: lease.Watch()}
	f := p.follower(lease, rest)
	f.append(f.opening(message, first, err)...)
	f.start()
	if hook != nil {
		p.webhooks.Start(hook)
	}
	return r, nil
}

// resume sends a later message to a task.
func (p *Proxy) resume(ctx context.Context, o *order, agent *catalog.Agent, task *store.Task) (*reply, error) {
	message := o.request.Message
	if message.ContextID != "" && message.ContextID != task.Context() {
		return nil, wire.Errorf(wire.InvalidParams, "message.contextId is not that of task %s; leave it out", task.ID)
	}
	if ledger.State(task).Terminal() {
		return nil, errFinished(task, "take a message; send it with the task's contextId to begin another")
	}
	out, err := p.prepare(ctx, o, agent, task)
	if err != nil {
		return nil, err
	}
	defer out.release()
	if config := o.request.Config.Push; config != nil {
		if _, err := p.webhooks.Put(ctx, task, attached(config), task.Seq); err != nil {
			return nil, err
		}
	}

	lease, err := p.ledger.Continue(ctx, task.ID, o.key)
	if errors.Is(err, ledger.ErrFinished) {
		return nil, errFinished(task, "take a message")
	}
	if err != nil {
		return nil, err
	}
	f := p.follower(lease, nil)
	if err := f.recordRequest(message); err != nil {
		lease.Free(o.key)
		f.start()
		return nil, err
	}
	first, rest, err := p.traced(ctx, task, out)
	o.call.Activated, f.stream = out.target.Activated, rest
	switch {
	case undelivered(err):
		lease.Free(o.key)
		f.append(ledger.Entry{Kind: ledger.Refusal, Error: told(err)})
		f.start()
		return nil, told(err)
	case err != nil && upstream.OutcomeOf(err) == upstream.Unknown:
		f.reread(o.key)
	default:
		f.settle(o.key, first, err)
	}
	lost := lease.Flush(p.life)
	f.start()
	if lost != nil && first.Message != nil { // the log lacks it, and the task cannot show it
		return &reply{task: *task, message: first.Message}, nil
	}
	if lost != nil && upstream.OutcomeOf(err) == upstream.Refused && err != nil {
		return nil, told(err)
	}
	return p.replayFollowUp(ctx, o)
}

// undelivered reports whether an error proves that the agent did not act on a
// message. Besides a request that never left, that is one which it turned away
// at the door: a retry must then go through, or Retry-After would mean nothing.
func undelivered(err error) bool {
	if err == nil {
		return false
	}
	switch upstream.OutcomeOf(err) {
	case upstream.NotSent:
		return true
	case upstream.Refused:
		if upstream.Unread(err) {
			return true
		}
		switch refusal := told(err); refusal.HTTPStatus() {
		case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
			return true
		case http.StatusServiceUnavailable:
			// A gateway also says 503 when the agent dies with the request in hand.
			return refusal.RetryAfter > 0
		}
	}
	return false
}
