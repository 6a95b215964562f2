package a2aproxy

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/index"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// Request is a message, and how to find its agent. Routing is needed only if
// the call names no agent and the message continues no task or context.
type Request struct {
	Send wire.SendRequest
	// Query is what to search for in place of the message's text.
	Query  string
	Filter index.Filter
	// MinConfidence is [index.DefaultThreshold] if nil.
	MinConfidence *float64
	// FailoverAnyDomain lets a message that provably never reached the best agent
	// go to another publisher's.
	FailoverAnyDomain bool
	// Inputs are artifacts whose parts are added to the message.
	Inputs []Input
}

// Input names an artifact of one of the caller's tasks.
type Input struct {
	TaskID     string `json:"taskId"`
	ArtifactID string `json:"artifactId,omitempty" doc:"All of the task's artifacts if left out."`
}

// Delegation says where a message went, why, and what came of it.
type Delegation struct {
	Agent      AgentRef      `json:"agent,omitzero" doc:"Absent only from a dry run that found none."`
	Skill      *SkillRef     `json:"skill" doc:"The skill that routing chose, or null if there was no routing."`
	Reason     string        `json:"reason"`
	Confidence float64       `json:"confidence,omitempty"`
	Task       *wire.Task    `json:"task,omitempty"`
	Message    *wire.Message `json:"message,omitempty" doc:"The agent's answer, if it opened no task."`
	Candidates []Candidate   `json:"candidates,omitempty" doc:"The ranking, in a dry run."`
}

// AgentRef names an agent. Only the id is left of one that was removed.
type AgentRef struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Domain string `json:"domain"`
}

// SkillRef names one of an agent's skills.
type SkillRef struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func refOf(agent *catalog.Agent) AgentRef {
	return AgentRef{ID: agent.ID, Name: agent.Card.Name, Domain: agent.Domain}
}

func skillOf(agent *catalog.Agent, id string) SkillRef {
	for _, skill := range agent.Card.Skills {
		if skill.ID == id {
			return SkillRef{ID: id, Name: skill.Name}
		}
	}
	return SkillRef{ID: id}
}

// Delegate resolves and sends in one call. Unless the request says to return at
// once, it waits until the task ends or pauses, or ctx ends, and returns the
// task as it then is. If no agent fits, nothing is sent and the error is a
// [*NoFitError].
func (p *Proxy) Delegate(ctx context.Context, call *wire.Call, request *Request) (*Delegation, error) {
	p.calls.Add(1)
	defer p.calls.Add(-1)
	delegation, r, err := p.send(ctx, call, request)
	if err != nil {
		return nil, err
	}
	defer r.close()
	event := r.result(ctx, &request.Send.Config)
	delegation.Task, delegation.Message = event.Task, event.Message
	return delegation, nil
}

// DelegateStream is [Proxy.Delegate] as a stream. It calls routed once the agent
// has replied, before the first event.
func (p *Proxy) DelegateStream(ctx context.Context, call *wire.Call, request *Request, routed func(*Delegation)) wire.Stream {
	return func(yield func([]wire.Event, error) bool) {
		p.calls.Add(1)
		delegation, r, err := p.send(ctx, call, request)
		p.calls.Add(-1)
		options := streamOptions{sent: true, historyLength: request.Send.Config.HistoryLength}
		// The header means something only to a retry, whose task has that event.
		if err == nil && call.LastEventID != "" && r.retried && r.message == nil {
			r.close()
			r, err = p.resumeAfter(ctx, r.caller, r.task.ID, call.LastEventID)
			options.resumed = true
		}
		if err != nil {
			yield(nil, err)
			return
		}
		defer r.close()
		routed(delegation)
		r.stream(ctx, options, yield)
	}
}

// DryRun says where a request would go, with the ranked candidates, and sends nothing.
func (p *Proxy) DryRun(ctx context.Context, call *wire.Call, request *Request) (*Delegation, error) {
	o, err := p.order(ctx, call, request)
	if err != nil {
		return nil, err
	}
	route, err := p.route(ctx, o, request)
	if noFit, ok := errors.AsType[*NoFitError](err); ok {
		return &Delegation{Reason: noFit.Error(), Candidates: noFit.Candidates}, nil
	}
	if err != nil {
		return nil, err
	}
	delegation := route.choices[0].delegation()
	delegation.Candidates = route.candidates
	return delegation, nil
}

// send returns once the outcome of the message is on disk. Close the reply.
func (p *Proxy) send(ctx context.Context, call *wire.Call, request *Request) (*Delegation, *reply, error) {
	if p.draining.Load() {
		return nil, nil, errDraining()
	}
	o, err := p.order(ctx, call, request)
	if err != nil {
		return nil, nil, err
	}
	delegation, r, err := p.sendOnce(ctx, o, request)
	if err != nil {
		return nil, nil, public(err)
	}
	if err := r.begin(ctx); err != nil {
		r.close()
		return nil, nil, err
	}
	return delegation, r, nil
}

// sendOnce tries to send without first asking whether the message is a retry,
// as it seldom is. It asks after any refusal: a retry is owed the first result
// even if by now the task has finished, or another agent or none would be chosen.
func (p *Proxy) sendOnce(ctx context.Context, o *order, request *Request) (*Delegation, *reply, error) {
	for {
		delegation, r, refusal := p.dispatch(ctx, o, request)
		if refusal == nil {
			return delegation, r, nil
		}
		r, err := p.replay(ctx, o)
		switch {
		case err == nil:
			r.retried = true
			// A caller that has restarted may be listening at a new address.
			if config := o.request.Config.Push; config != nil && isTask(&r.task) {
				if _, err := p.webhooks.Put(ctx, &r.task, attached(config), r.view.Seq); err != nil {
					r.close()
					return nil, nil, err
				}
			}
			return p.repeated(&r.task), r, nil
		case !errors.Is(refusal, ledger.ErrRetry):
			return nil, nil, refusal
		case !errors.Is(err, store.ErrNotFound):
			return nil, nil, err
		}
		// The first call never reached the agent, and has freed the key.
	}
}

func (p *Proxy) dispatch(ctx context.Context, o *order, request *Request) (*Delegation, *reply, error) {
	route, err := p.route(ctx, o, request)
	if err != nil {
		return nil, nil, err
	}
	best := route.choices[0]
	if route.task != nil {
		r, err := p.resume(ctx, o, best.agent, route.task)
		return best.delegation(), r, err
	}
	var first error
	for _, choice := range route.choices {
		if choice.agent.Domain != best.agent.Domain && !request.FailoverAnyDomain {
			continue
		}
		delegation := choice.delegation()
		if first != nil {
			// Time has passed since the search, so ask the gate again.
			if choice.agent, err = p.cfg.Catalog.Agent(o.caller, choice.agent.ID); err != nil {
				continue
			}
			delegation.Reason += " It was tried after " + best.agent.ID + ", which never received the message."
		}
		r, err := p.open(ctx, o, choice.agent, choice.skillID())
		if _, failover := errors.AsType[notSent](err); !failover || ctx.Err() != nil {
			return delegation, r, err
		}
		if first == nil {
			first = err
		}
	}
	return nil, nil, first
}

// repeated describes the routing of a message that was sent before.
func (p *Proxy) repeated(task *store.Task) *Delegation {
	delegation := &Delegation{Agent: p.recordOf(task).Agent, Reason: "The message was sent before, and this is its first result."}
	if task.SkillID != "" {
		delegation.Skill = &SkillRef{ID: task.SkillID}
		if agent, err := p.cfg.Catalog.Admitted(task.AgentID); err == nil {
			delegation.Skill = new(skillOf(agent, task.SkillID))
		}
	}
	return delegation
}

func callerOf(ctx context.Context) (auth.Caller, error) {
	caller, known := auth.CallerFrom(ctx)
	if !known {
		return caller, wire.Errorf(wire.Unauthenticated, "this needs a token")
	}
	return caller, nil
}

// order completes and checks a request.
func (p *Proxy) order(ctx context.Context, call *wire.Call, request *Request) (*order, error) {
	caller, err := callerOf(ctx)
	if err != nil {
		return nil, err
	}
	o := &order{caller: caller, call: call, request: &request.Send}
	if len(request.Inputs) > 0 && request.Send.Message != nil {
		if o.request, err = p.withInputs(ctx, caller, request); err != nil {
			return nil, err
		}
	}
	if err := o.request.Validate(); err != nil {
		return nil, err
	}
	target := call.Agent
	switch {
	case o.request.Message.TaskID != "":
		target = "" // the task is the target, at whichever door
	case target == "" && request.searches():
		search, _ := json.Marshal([]any{request.Query, request.Filter}) // strings cannot fail
		target = string(search)
	}
	o.key = retryKey(caller.ID, target, o.request.Message)
	return o, nil
}

// searches reports whether the request says how to search.
func (r *Request) searches() bool {
	return r.Query != "" || !reflect.ValueOf(&r.Filter).Elem().IsZero()
}
