package a2aproxy

import (
	"context"
	"io"
	"iter"
	"time"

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

// agentStream is a stream from an agent, read one event at a time.
type agentStream struct {
	pulled func() (wire.Event, error, bool)
	stop   func()
	// cut interrupts next, and may be called from any goroutine.
	cut context.CancelFunc
}

func pull(events iter.Seq2[wire.Event, error], cut context.CancelFunc) *agentStream {
	s := &agentStream{cut: cut}
	s.pulled, s.stop = iter.Pull2(events)
	return s
}

// next returns [io.EOF] at the end.
func (s *agentStream) next() (wire.Event, error) {
	event, err, ok := s.pulled()
	if !ok {
		err = io.EOF
	}
	return event, err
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
