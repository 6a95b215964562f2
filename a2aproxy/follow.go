package a2aproxy

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/catalog"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// A task that waits this long for its next poll is dropped from memory.
const unloadAfter = 5 * time.Second

// follower holds a task's lease, and keeps the log up with the agent. It runs
// one step at a time, and between polls it is a timer and no goroutine.
type follower struct {
	proxy *Proxy
	lease *ledger.Lease
	names renamer
	// stream is the agent's open stream, if there is one.
	stream *agentStream
	// ctx ends when the lease is lost or the proxy stops.
	ctx    context.Context
	cancel context.CancelFunc

	changed time.Time
	// missed says that the stream was joined midway, and may lack events.
	missed       bool
	cannotStream bool
	// answered is the pause that the last message answered, until it is left.
	answered   *wire.Status
	answeredAt time.Time
	// failing is since when the task could not be read, and denied since when
	// the agent has said that there is none.
	failing, denied time.Time
	retryAfter      time.Duration
	// broken is the error with which the agent ended the message's stream, until
	// the task next changes.
	broken *wire.Error
	// parting is the agent's last event, if that is a message.
	parting *wire.Message
	// within, if set, bounds the next wait, because the record may be out of date.
	within time.Duration
	// counted says that the task is among its agent's working ones.
	counted bool
}

func (p *Proxy) follower(lease *ledger.Lease, stream *agentStream) *follower {
	state := ledger.State(&lease.Row)
	return &follower{
		proxy: p, lease: lease, names: p.renamer(&lease.Row), stream: stream,
		changed: lease.Row.UpdatedAt.Time(), missed: state != "" && !state.Paused(),
	}
}

// start follows the task in the background. The follower and its lease then
// belong to that goroutine.
func (f *follower) start() {
	if f.lease.Ended() && f.stream == nil {
		return
	}
	f.ctx, f.cancel = context.WithCancel(f.proxy.life)
	f.lease.OnLost(f.cancel)
	if f.stream == nil {
		f.schedule()
		return
	}
	f.count()
	go func() {
		if err := f.consume(); upstream.OutcomeOf(err) == upstream.Refused {
			f.broken, f.changed = told(err), time.Now()
		}
		f.schedule()
	}()
}

// count keeps the number of the agent's working tasks true.
func (f *follower) count() {
	working := !f.done() && !ledger.State(&f.lease.Row).Paused()
	if working == f.counted {
		return
	}
	tasks := &f.proxy.agents.state(f.lease.Row.AgentID).working
	if f.counted = working; working {
		tasks.Add(1)
	} else {
		tasks.Add(-1)
	}
}

func (f *follower) done() bool { return f.lease.Ended() || f.ctx.Err() != nil }

func (f *follower) schedule() {
	if f.done() {
		f.cancel()
		f.count()
		return
	}
	f.count()
	state := ledger.State(&f.lease.Row)
	wait := f.proxy.timing.pollAfter(state, time.Since(f.changed))
	if f.within > 0 {
		wait, f.within = min(wait, rand.N(f.within)), 0
	}
	if !f.failing.IsZero() {
		wait = max(min(wait, f.proxy.timing.pollAfter(state, time.Since(f.failing)+time.Second)), f.retryAfter)
	}
	if wait >= unloadAfter {
		f.lease.Unload()
	}
	time.AfterFunc(wait, f.step)
}

// step polls the task, and then streams it for as long as the agent lets it.
func (f *follower) step() {
	defer f.schedule()
	if f.done() {
		return
	}
	if time.Since(f.changed) > f.proxy.timing.abandoned {
		f.end(wire.StateFailed, fmt.Sprintf("The task did not change for %d days.", f.proxy.timing.abandoned/(24*time.Hour)))
		return
	}
	task, err := f.proxy.fetch(f.ctx, &f.lease.Row)
	if err == nil {
		err = f.checkPoll(task)
	}
	if err != nil {
		f.missedPoll(err)
		return
	}
	f.failing, f.denied = time.Time{}, time.Time{}
	f.absorb(wire.Event{Task: task})
	var left error
	// While the old question shows, a stream might never say that it still stands.
	if !f.done() && !f.cannotStream && f.answered == nil && !ledger.State(&f.lease.Row).Paused() {
		left = f.subscribe()
	}
	if f.done() || ledger.State(&f.lease.Row).Paused() || time.Since(f.changed) < f.proxy.timing.broken {
		return
	}
	// Some SDKs leave a task working for ever when the agent's code throws, or
	// answers with a message in place of a last status.
	switch {
	case f.broken != nil:
		f.end(wire.StateFailed, "The agent ended its stream with an error, and the task has not moved since: "+f.broken.Message)
	case f.parting != nil && wire.CodeOf(left) == wire.TaskNotFound:
		f.append(f.statusUpdate(wire.Status{State: wire.StateCompleted, Timestamp: time.Now(), Message: f.parting}))
	}
}

func (f *follower) missedPoll(err error) {
	if f.ctx.Err() != nil {
		return
	}
	now, code := time.Now(), wire.CodeOf(err)
	if f.failing.IsZero() {
		f.failing = now
	}
	if code != wire.TaskNotFound || f.denied.IsZero() {
		f.denied = now
	}
	f.retryAfter = min(told(err).RetryAfter, f.proxy.timing.lastPausedPoll)
	unsupported := code == wire.MethodNotFound || code == wire.UnsupportedOperation
	switch {
	case errors.Is(err, catalog.ErrNotFound) && now.Sub(f.failing) >= f.proxy.timing.forgotten:
		f.end(wire.StateFailed, reasonRemoved)
	case code == wire.TaskNotFound && now.Sub(f.denied) >= f.proxy.timing.forgotten:
		f.end(wire.StateFailed, reasonForgotten)
	case unsupported && ledger.State(&f.lease.Row).Paused():
		f.failing = time.Time{} // the caller can still answer
	case unsupported:
		f.end(wire.StateFailed, "The task cannot be followed, and the agent may still be working on it: "+told(err).Message+".")
	case now.Sub(f.failing) >= f.proxy.cfg.UnreachableAfter:
		f.end(wire.StateFailed, fmt.Sprintf("The agent was unreachable for %v: %s.", f.proxy.cfg.UnreachableAfter, told(err).Message))
	}
}

// fetch reads a task from its agent, under the agent's ids.
func (p *Proxy) fetch(ctx context.Context, task *store.Task) (*wire.Task, error) {
	if task.AgentTaskID == "" {
		return nil, wire.Errorf(wire.UnsupportedOperation, "the agent gave the task no usable id")
	}
	target, _, err := p.targetOf(task)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, p.timing.request)
	defer cancel()
	state := p.agents.state(task.AgentID)
	if !acquire(ctx, state.polls, p.timing.request) {
		return nil, wire.Errorf(wire.Timeout, "the agent is too slow to answer for all its tasks")
	}
	defer func() { <-state.polls }()
	now, err := p.cfg.Agents.GetTask(ctx, target, &wire.GetTaskRequest{ID: task.AgentTaskID})
	if !errors.Is(ctx.Err(), context.Canceled) {
		state.observe(err)
	}
	if err == nil && p.anothers(task, now) {
		return nil, errReused
	}
	return now, err
}
