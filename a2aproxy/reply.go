package a2aproxy

import (
	"context"
	"errors"
	"io"
	"strconv"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/auth"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// reply reads a task's log on a caller's behalf. So whatever the caller hears
// is on disk, and it is the same for a first call, a retry and another replica.
type reply struct {
	proxy  *Proxy
	caller auth.Caller
	task   store.Task
	// outcome numbers the entry that answers the caller's message.
	outcome int64
	retried bool
	// message is the answer, if it was a bare message. Nothing else is then used.
	message *wire.Message
	view    *ledger.View
	watch   *ledger.Watch
	// ahead holds entries that were read and are not yet in view.
	ahead []ledger.Entry
}

// replyFrom prepares the reply to a message whose outcome is on disk.
func (p *Proxy) replyFrom(ctx context.Context, caller auth.Caller, task *store.Task, outcome int64) (*reply, error) {
	view, err := p.ledger.Load(ctx, task, outcome-1)
	if err != nil {
		return nil, err
	}
	return &reply{proxy: p, caller: caller, task: *task, outcome: outcome, view: view, watch: p.ledger.Watch(task.ID, view.Seq)}, nil
}

// replyNow prepares a reply that begins with the task as it is.
func (p *Proxy) replyNow(ctx context.Context, caller auth.Caller, task *store.Task) (*reply, error) {
	r, err := p.replyFrom(ctx, caller, task, task.Seq+1)
	if err == nil {
		r.outcome = 0
	}
	return r, err
}

func (r *reply) close() {
	if r.watch != nil {
		r.watch.Close()
	}
}

func (r *reply) next(ctx context.Context) (entries []ledger.Entry, err error) {
	if entries, r.ahead = r.ahead, nil; len(entries) > 0 {
		return entries, nil
	}
	entries, err = r.watch.Next(ctx)
	if errors.Is(err, store.ErrNotFound) {
		err = errNoTask(r.task.ID)
	}
	return entries, err
}

func (r *reply) behind() bool { return len(r.ahead) > 0 || r.watch.Behind() }

// begin waits for the outcome of the caller's message. That leaves either the
// bare message, or the task as it was when the agent took the message up.
func (r *reply) begin(ctx context.Context) error {
	for r.message == nil && r.view.Seq < r.outcome {
		entries, err := r.next(ctx)
		if err != nil {
			return err
		}
		for len(entries) > 0 && r.view.Seq < r.outcome {
			entry := &entries[0]
			r.view.Apply(entry)
			entries = entries[1:]
			if entry.Seq == r.outcome && entry.Kind == ledger.Refusal {
				return entry.Error
			}
			if entry.Seq == r.outcome && entry.Kind == ledger.Reply {
				r.message = entry.Event.Message
			}
		}
		r.ahead = entries
	}
	return nil
}

// result returns the answer to SendMessage. A wait that is cut short, for
// whatever reason, gives the task as it is, so that the caller has its id.
func (r *reply) result(ctx context.Context, config *wire.SendConfig) wire.Event {
	if r.message != nil {
		return wire.Event{Message: r.message}
	}
	done := func() bool {
		state := r.view.Task.Status.State
		return len(r.ahead) == 0 && state.Terminal() || !r.behind() && (config.ReturnImmediately || state.Settled())
	}
	if !done() {
		wait, stop := r.proxy.waiters.add(ctx, r.proxy.cfg.Catalog, r.caller, r.task.AgentID)
		defer stop()
		for !done() {
			entries, err := r.next(wait)
			if err != nil {
				break
			}
			for i := range entries {
				r.view.Apply(&entries[i])
			}
		}
	}
	return wire.Event{Task: r.view.Task.WithHistory(config.HistoryLength)}
}

// streamOptions say where a stream begins and ends.
type streamOptions struct {
	// resumed leaves out the task with which a stream otherwise begins.
	resumed bool
	// sent ends the stream if it begins at a pause, which then answers a message.
	sent          bool
	throughPauses bool
	historyLength *int
}

// stream yields the task and then its events, until it ends or newly pauses.
func (r *reply) stream(ctx context.Context, options streamOptions, yield func([]wire.Event, error) bool) {
	if r.message != nil {
		yield([]wire.Event{{Message: r.message}}, nil)
		return
	}
	ctx, stop := r.proxy.waiters.add(ctx, r.proxy.cfg.Catalog, r.caller, r.task.AgentID)
	defer stop()
	var events []wire.Event
	paused := options.sent && r.view.Task.Status.State.Paused()
	if !options.resumed {
		events = append(events, wire.Event{ID: eventID(r.view.Seq), Task: r.view.Task.WithHistory(options.historyLength)})
	}
	r.view, r.task.Opening = nil, nil // an idle stream holds none of the task
	for {
		if ctx.Err() != nil {
			yield(nil, context.Cause(ctx))
			return
		}
		// A resumed stream yields at once too, so that its caller sees it open.
		if (len(events) > 0 || options.resumed) && !yield(events, nil) {
			return
		}
		if paused && !options.throughPauses && !r.behind() {
			return
		}
		options.resumed = false
		entries, err := r.next(ctx)
		if errors.Is(err, io.EOF) {
			return
		}
		if err == nil {
			err = r.proxy.admits(r.caller, r.task.AgentID)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		events = make([]wire.Event, 0, len(entries))
		for i := range entries {
			if entry := &entries[i]; entry.Kind == ledger.Update {
				events = append(events, entry.Event)
				events[len(events)-1].ID = eventID(entry.Seq)
				if state := entry.Event.State(); state != "" {
					paused = state.Paused()
				}
			}
		}
	}
}

func eventID(seq int64) string { return strconv.FormatInt(seq, 10) }

// resumeAfter prepares a stream of the events after the one with the given id.
func (p *Proxy) resumeAfter(ctx context.Context, caller auth.Caller, taskID, lastEventID string) (*reply, error) {
	task, err := p.cfg.DB.Read(ctx).Task(taskID)
	if err != nil {
		return nil, err
	}
	after, err := strconv.ParseInt(lastEventID, 10, 64)
	if err != nil || after < 0 || after > task.Seq {
		return nil, wire.Errorf(wire.InvalidParams, "Last-Event-ID %.40q is no event of task %s; leave it out to begin with the task as it is", lastEventID, taskID)
	}
	return &reply{proxy: p, caller: caller, task: task, view: &ledger.View{}, watch: p.ledger.Watch(taskID, after)}, nil
}
