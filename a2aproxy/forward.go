package a2aproxy

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// outgoing is a message ready for an agent, with a place in the agent's queue.
type outgoing struct {
	request   wire.SendRequest
	target    upstream.Target
	grant     credential.Grant
	streaming bool
	// state is nil once the place is given up.
	state *agentState
}

func (o *outgoing) release() {
	if o.state != nil {
		<-o.state.sends
		o.state = nil
	}
}

// prepare does all that can refuse a message before it is recorded.
func (p *Proxy) prepare(ctx context.Context, o *order, agent *catalog.Agent, task *store.Task) (*outgoing, error) {
	header, err := p.passedHeaders(o, agent.ID)
	if err != nil {
		return nil, err
	}
	endpoint, err := endpointOf(agent)
	if err != nil {
		p.cfg.Catalog.RefuseBecause(o.caller, agent.ID, "send", "the agent has no admitted endpoint that speaks A2A")
		return nil, notSent{err}
	}
	out := &outgoing{request: *o.request, streaming: streams(agent)}
	out.grant, err = p.cfg.Vault.Select(p.cfg.Catalog.WithGroups(o.caller), credential.Target{AgentID: agent.ID, CardURL: agent.CardURL, Card: agent.Card, URL: endpoint.URL})
	if err != nil {
		p.cfg.Catalog.RefuseBecause(o.caller, agent.ID, "send", "the agent requires a credential, and the caller may use none")
		return nil, notSent{&wire.Error{Code: wire.BadGateway, Status: http.StatusFailedDependency, Message: err.Error()}}
	}
	out.target = upstream.Target{Endpoint: endpoint, Reach: agent.Reach, Grant: out.grant, Extensions: o.call.Extensions, Header: header}
	if out.request.Message, err = p.outward(ctx, task, o.request.Message); err != nil {
		return nil, err
	}
	// The registry keeps the whole history, and is the one to call webhooks.
	out.request.Config.HistoryLength, out.request.Config.Push = nil, nil
	out.request.Config.ReturnImmediately = !out.streaming && !agent.Settings.Blocking

	state := p.agents.state(agent.ID)
	if task.Seq == 0 && state.working.Load() >= maxWorking {
		return nil, notSent{unavailable(10*time.Second, "agent %s is working on %d tasks, which is the limit; nothing was sent", agent.ID, maxWorking)}
	}
	if !acquire(ctx, state.sends, p.timing.queue) {
		return nil, notSent{unavailable(time.Second, "agent %s has not yet answered %d messages, which is the limit; nothing was sent", agent.ID, cap(state.sends))}
	}
	out.state = state
	return out, nil
}

// forward sends a message and returns the first reply, with the stream that
// goes on after it if there is one. The caller's leaving does not stop it.
func (p *Proxy) forward(out *outgoing) (first wire.Event, rest *agentStream, err error) {
	defer out.release()
	began := time.Now()
	ctx, cancel := context.WithCancel(p.life)
	// This does not outlive the first reply, so no timer cuts a live stream.
	defer time.AfterFunc(p.cfg.UnreachableAfter, cancel).Stop()

	if out.streaming {
		rest = &agentStream{Stream: p.cfg.Agents.Stream(ctx, &out.target, &out.request), cut: cancel}
		if first, err = rest.next(); err != nil {
			rest.Close()
			rest = nil
		}
	}
	// An agent that lacks the method, whatever its card says, has not seen the message.
	if !out.streaming || upstream.Unread(err) {
		out.request.Config.ReturnImmediately = out.request.Config.ReturnImmediately || out.streaming
		first, err = p.cfg.Agents.Send(ctx, &out.target, &out.request)
	}
	if rest == nil {
		cancel()
	}
	if err == nil && first.Empty() {
		err = io.ErrUnexpectedEOF
	}
	out.state.observeSend(time.Since(began), err)
	return first, rest, err
}

func streams(agent *catalog.Agent) bool {
	return agent.Card.Capabilities.Streaming && !agent.Settings.Blocking
}

// endpointOf returns the publisher's first choice among the admitted endpoints.
func endpointOf(agent *catalog.Agent) (card.Endpoint, error) {
	if at := slices.IndexFunc(agent.Endpoints, upstream.Speaks); at >= 0 {
		return agent.Endpoints[at], nil
	}
	return card.Endpoint{}, wire.Errorf(wire.UnsupportedOperation, "agent %s has no admitted endpoint that speaks A2A, so it can be listed but not called", agent.ID)
}

// targetOf returns where to ask about a task, which needs no caller and works
// for a blocked agent too.
func (p *Proxy) targetOf(task *store.Task) (*upstream.Target, *catalog.Agent, error) {
	agent, err := p.cfg.Catalog.Admitted(task.AgentID)
	if err != nil {
		return nil, nil, err
	}
	endpoint, err := endpointOf(agent)
	if err != nil {
		return nil, nil, err
	}
	grant := p.cfg.Vault.Restore(task.Credential, endpoint.URL)
	return &upstream.Target{Endpoint: endpoint, Reach: agent.Reach, Grant: grant, Extensions: strings.Fields(task.Extensions)}, agent, nil
}

const (
	// maxHops is more registries than any sound chain passes through.
	maxHops = 8
	// hopPrefix begins a registry's entry in a Via header.
	hopPrefix = "1.1 a2a-"
)

// passedHeaders returns the only headers of a caller's that an agent sees, and
// refuses a message that has come round in a loop.
func (p *Proxy) passedHeaders(o *order, agentID string) (http.Header, error) {
	sum := p.digest("hop", agentID)
	here := hopPrefix + hex.EncodeToString(sum[:8])
	var hops []string
	for _, line := range o.call.Header["Via"] {
		for hop := range strings.SplitSeq(line, ",") {
			// Other entries name the caller's own proxies.
			if hop = strings.TrimSpace(hop); strings.HasPrefix(hop, hopPrefix) && len(hop) == len(here) {
				hops = append(hops, hop)
			}
		}
	}
	if slices.Contains(hops, here) {
		return nil, wire.Errorf(wire.InvalidRequest, "the message is in a loop: this registry has already sent it to agent %s", agentID)
	}
	// An agent that drops headers may still pass the message on as it came.
	if max(len(hops), strings.Count(o.request.Message.ID, markPrefix)) >= maxHops {
		return nil, wire.Errorf(wire.InvalidRequest, "the message seems to be in a loop: it has passed the limit of %d registries", maxHops)
	}
	header := http.Header{"Via": {strings.Join(append(hops, here), ", ")}}
	for _, name := range [...]string{"Accept-Language", "Traceparent", "Tracestate"} {
		if values := o.call.Header[name]; len(values) > 0 {
			header[name] = values
		}
	}
	return header, nil
}
