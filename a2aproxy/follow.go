package a2aproxy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/catalog"
	"a2aregistry/store"
	"a2aregistry/wire"
)

const (
	// A task that waits this long for its next poll is dropped from memory.
	unloadAfter = 5 * time.Second
	// streamTail is how long a finished stream gets to close, which frees its
	// connection for the next call.
	streamTail = 100 * time.Millisecond
)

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
	go func() {
		f.consume()
		f.schedule()
	}()
}

func (f *follower) done() bool { return f.lease.Ended() || f.ctx.Err() != nil }

func (f *follower) schedule() {
	if f.done() {
		f.cancel()
		return
	}
	state := ledger.State(&f.lease.Row)
	wait := f.proxy.timing.pollAfter(state, time.Since(f.changed))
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
	if err != nil {
		f.missedPoll(err)
		return
	}
	f.failing, f.denied = time.Time{}, time.Time{}
	f.absorb(wire.Event{Task: task})
	if !f.done() && !f.cannotStream && !ledger.State(&f.lease.Row).Paused() {
		f.subscribe()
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

func (f *follower) subscribe() {
	target, agent, err := f.proxy.targetOf(&f.lease.Row)
	if err != nil || !streams(agent) {
		return
	}
	ctx, cut := context.WithCancel(f.ctx)
	f.stream, f.missed = pull(f.proxy.cfg.Agents.Subscribe(ctx, target, f.lease.Row.AgentTaskID), cut), true
	code := wire.CodeOf(f.consume())
	f.cannotStream = code == wire.MethodNotFound || code == wire.UnsupportedOperation
}

// consume records the stream's events until it stops, and returns why it did.
func (f *follower) consume() error {
	stream := f.stream
	defer func() {
		stream.cut()
		stream.stop()
		f.stream, f.answeredAt = nil, time.Time{}
	}()
	defer context.AfterFunc(f.ctx, stream.cut)()
	if !f.lease.Ended() {
		defer f.proxy.cutIfEnded(f.ctx, f.lease.Row, stream)()
	}
	for !f.lease.Ended() {
		event, err := stream.next()
		if err != nil {
			return err
		}
		if f.missed && event.Status != nil && event.State().Settled() {
			f.fillGap()
		}
		f.absorb(event)
	}
	defer time.AfterFunc(streamTail, stream.cut).Stop()
	_, err := stream.next()
	return err
}

// fillGap records the artifacts and history that a stream joined midway has
// missed, before the status that ends it.
func (f *follower) fillGap() {
	task, err := f.proxy.fetch(f.ctx, &f.lease.Row)
	if err != nil {
		return
	}
	view, err := f.lease.View(f.ctx)
	if err != nil {
		return
	}
	f.names.inward(&wire.Event{Task: task})
	entries := changes(&view.Task, task)
	if n := len(entries); n > 0 && entries[n-1].Event.Status != nil {
		entries = entries[:n-1]
	}
	f.append(entries...)
	f.missed = false
}

// cutIfEnded checks now and then that the task of an open stream has not ended
// without a word, and returns a function that stops the checks.
func (p *Proxy) cutIfEnded(ctx context.Context, row store.Task, stream *agentStream) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	row.Opening = nil
	var check func()
	check = func() {
		if ctx.Err() != nil {
			return
		}
		task, err := p.fetch(ctx, &row)
		if err != nil || !task.Status.State.Terminal() {
			time.AfterFunc(p.timing.silence, check)
		} else if sleep(ctx, p.timing.forgotten) { // its last events may be on their way
			stream.cut()
		}
	}
	first := time.AfterFunc(p.timing.silence, check)
	return func() {
		first.Stop()
		cancel()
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
	return now, err
}
