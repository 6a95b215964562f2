package a2aproxy

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/internal/period"
	"a2aregistry/store"
	"a2aregistry/wire"
)

const (
	// A task that streams past this size is dropped from memory: its events need none of it.
	unloadSize = 64 << 10
	// streamTail is how long a finished stream gets to close, which frees its
	// connection for the next call.
	streamTail = 100 * time.Millisecond
)

// agentStream is a stream from an agent that other goroutines can watch over.
type agentStream struct {
	*upstream.Stream
	// cut interrupts next.
	cut context.CancelFunc
	// heard is set by each event.
	heard atomic.Bool
}

// next returns io.EOF at the end.
func (s *agentStream) next() (wire.Event, error) {
	defer s.heard.Store(true)
	return s.Next()
}

// subscribe follows the task by stream, if the agent streams, and returns why that stopped.
func (f *follower) subscribe() error {
	target, agent, err := f.proxy.targetOf(&f.lease.Row)
	if err != nil || !streams(agent) {
		return err
	}
	// The Python 0.3 SDK stores each chunk once more for every subscriber, so an
	// older agent is polled, unless the task is otherwise about to be ended.
	if f.proxy.cfg.Agents.Version(target.Endpoint) != wire.V1 && f.broken == nil && f.parting == nil {
		return nil
	}
	ctx, cut := context.WithCancel(f.ctx)
	f.stream, f.missed = &agentStream{Stream: f.proxy.cfg.Agents.Subscribe(ctx, target, f.lease.Row.AgentTaskID), cut: cut}, true
	err = f.consume()
	f.cannotStream = upstream.Unread(err) || wire.CodeOf(err) == wire.UnsupportedOperation
	return err
}

// consume records the stream's events until it stops, and returns why it did.
func (f *follower) consume() error {
	stream := f.stream
	defer func() {
		stream.cut()
		stream.Close()
		f.stream, f.answeredAt = nil, time.Time{}
	}()
	defer context.AfterFunc(f.ctx, stream.cut)()
	if !f.lease.Ended() {
		stop := f.proxy.cutIfStale(f.ctx, f.lease.Row, stream, f.missed)
		defer func() { f.failing = stop() }()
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
		if event.Task == nil && f.lease.Row.Size > unloadSize {
			f.lease.Unload()
		}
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

// cutIfStale asks now and then about the task of a quiet stream, and cuts the
// stream if the task has ended or paused without a word, or the agent has been
// unreachable for too long. The function that it returns stops the checks, and
// says since when the agent has been unreachable if that was why.
func (p *Proxy) cutIfStale(ctx context.Context, row store.Task, stream *agentStream, joined bool) (stop func() time.Time) {
	ctx, cancel := context.WithCancel(ctx)
	every := min(p.timing.silence, p.cfg.UnreachableAfter)
	var failing time.Time
	var gaveUp atomic.Bool
	stale := func() bool {
		if stream.heard.Swap(false) {
			failing = time.Time{}
			return false
		}
		began := time.Now()
		task, err := p.fetch(ctx, &row)
		if upstream.OutcomeOf(err) == upstream.NotSent || wire.CodeOf(err) == wire.Timeout {
			failing = cmp.Or(failing, began)
			gaveUp.Store(time.Since(failing) >= p.cfg.UnreachableAfter && !stream.heard.Load())
			return gaveUp.Load()
		}
		failing = time.Time{}
		// Its last events may be on their way.
		return err == nil && task.Status.State.Settled() && period.Sleep(ctx, p.timing.forgotten) && !stream.heard.Load()
	}
	var check func()
	check = func() {
		switch {
		case ctx.Err() != nil:
		case stale():
			stream.cut()
		default:
			time.AfterFunc(every, check)
		}
	}
	wait := every
	if joined { // the task may have moved on just before, which not every agent's stream says
		wait = min(wait, p.timing.forgotten)
	}
	first := time.AfterFunc(wait, check)
	return func() time.Time {
		first.Stop()
		cancel()
		if gaveUp.Load() {
			return failing
		}
		return time.Time{}
	}
}
