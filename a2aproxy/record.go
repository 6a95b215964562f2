package a2aproxy

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/wire"
)

// This file turns what an agent says into entries of the task's log.

// maxTaskSize bounds one log, since reading a task holds it in memory. It is
// several times the largest message.
const maxTaskSize = 256 << 20

func update(event wire.Event) ledger.Entry { return ledger.Entry{Kind: ledger.Update, Event: event} }

func (f *follower) append(entries ...ledger.Entry) {
	if len(entries) == 0 {
		return
	}
	f.changed, f.broken, f.parting = time.Now(), nil, nil
	if f.lease.Append(entries...) == nil && f.lease.Row.Size > maxTaskSize {
		f.end(wire.StateFailed, fmt.Sprintf("The task grew past the limit of %d MiB. The agent may still be working on it.", maxTaskSize>>20))
	}
}

// opening returns the outcome of the message that began the log.
func (f *follower) opening(request *wire.Message, first wire.Event, err error) []ledger.Entry {
	row := &f.lease.Row
	switch {
	case err != nil && upstream.OutcomeOf(err) == upstream.Refused:
		return []ledger.Entry{{Kind: ledger.Refusal, Error: told(err)}}
	case err != nil:
		return []ledger.Entry{f.unknownOutcome("No usable reply came: " + told(err).Message + ".")}
	}
	learnIDs(row, &first)
	f.names.inward(&first)
	switch {
	case first.Message != nil:
		if row.ContextID != "" {
			first.Message.ContextID = row.ContextID
		}
		return []ledger.Entry{{Kind: ledger.Reply, Event: first}}
	case first.Task != nil:
		return []ledger.Entry{update(first)}
	}
	// Many agents begin with an update, but a stream must begin with a task.
	sent := *request
	sent.TaskID, sent.ContextID = row.ID, f.names.contextID
	task := &wire.Task{ID: row.ID, ContextID: sent.ContextID, Status: wire.Status{State: wire.StateSubmitted}, History: []wire.Message{sent}}
	return []ledger.Entry{update(wire.Event{Task: task}), update(first)}
}

// unknownOutcome opens and ends the log of a first message with no definite reply.
func (f *follower) unknownOutcome(why string) ledger.Entry {
	status := f.status(wire.StateFailed, why+" "+reasonUnknownOutcome)
	return update(wire.Event{Task: &wire.Task{ID: f.lease.Row.ID, ContextID: f.names.contextID, Status: status}})
}

// recordRequest puts a later message on disk, before it is sent.
func (f *follower) recordRequest(request *wire.Message) error {
	if _, err := f.lease.View(f.proxy.life); err != nil {
		return err
	}
	sent := *request
	sent.ContextID = f.names.contextID
	addRefs(&f.lease.Row, request)
	f.append(ledger.Entry{Kind: ledger.Request, Event: wire.Event{Message: &sent}})
	err := f.lease.Flush(f.proxy.life)
	if errors.Is(err, ledger.ErrLost) || err == nil && f.lease.Ended() {
		return unavailable(time.Second, "the task was busy with another message or a cancellation; nothing was sent")
	}
	return err
}

// settle records the agent's definite answer to a later message.
func (f *follower) settle(key []byte, first wire.Event, refusal error) {
	if refusal != nil {
		f.within = f.proxy.timing.firstPoll                                               // the reason may be that the task has moved on
		_ = f.lease.Settle(key, ledger.Entry{Kind: ledger.Refusal, Error: told(refusal)}) // a lost lease shows in Flush
		return
	}
	learnIDs(&f.lease.Row, &first)
	if first.Message != nil {
		f.names.inward(&first)
		_ = f.lease.Settle(key, ledger.Entry{Kind: ledger.Reply, Event: first})
		return
	}
	f.accept(key)
	f.absorb(first)
}

// accept records that the task took up a later message. A paused task is shown
// as working from here, so that nobody takes the old question for a new one.
func (f *follower) accept(key []byte) {
	var entries []ledger.Entry
	if view, err := f.lease.View(f.proxy.life); err == nil && view.Task.Status.State.Paused() {
		f.answered, f.answeredAt = new(view.Task.Status), time.Now()
		entries = append(entries, f.statusUpdate(wire.Status{State: wire.StateWorking, Timestamp: time.Now()}))
	}
	f.changed = time.Now()
	_ = f.lease.Settle(key, append(entries, ledger.Entry{Kind: ledger.Accepted})...)
}

// reread settles a later message of unknown outcome by asking for the task.
func (f *follower) reread(key []byte) {
	task, err := f.proxy.fetch(f.proxy.life, &f.lease.Row)
	if err != nil {
		f.settle(key, wire.Event{}, wire.Errorf(wire.BadGateway, "%s Nor could the task be read from the agent; GetTask will show what became of it.", reasonUnknownOutcome))
		return
	}
	f.settle(key, wire.Event{Task: task}, nil)
}

// absorb records an event, or what is new in a whole task.
func (f *follower) absorb(event wire.Event) {
	if f.lease.Ended() {
		return
	}
	f.names.inward(&event)
	if event.Task == nil {
		if event.Status != nil {
			f.answered = nil
		}
		f.append(update(event))
		f.parting = event.Message
		return
	}
	view, err := f.lease.View(f.proxy.life)
	if err != nil {
		return // the next poll brings the same again
	}
	if f.stillAsking(&event.Task.Status) {
		event.Task.Status = view.Task.Status
	}
	f.append(changes(&view.Task, event.Task)...)
}

// stillAsking reports whether a status is the very pause that was just answered.
// With neither a time nor a message, only a stream can tell it from a new one.
func (f *follower) stillAsking(status *wire.Status) bool {
	old := f.answered
	same := old != nil && sameStatus(old, status) && old.Timestamp.Equal(status.Timestamp) &&
		(old.Message != nil && old.Message.ID == status.Message.ID || old.Message == nil && (f.stream != nil || !old.Timestamp.IsZero()))
	if same && (f.stream != nil || time.Since(f.answeredAt) < f.proxy.timing.stalePause) {
		return true
	}
	f.answered = nil
	return false
}

// end finishes the task in the registry's own words.
func (f *follower) end(state wire.State, reason string) {
	if !f.lease.Ended() {
		f.proxy.cfg.Log.Info("ended a task", "task", f.lease.Row.ID, "agent", f.lease.Row.AgentID, "state", state.Short())
		_ = f.lease.Append(f.statusUpdate(f.status(state, reason))) // if the lease is lost, its holder decides
	}
}

func (f *follower) status(state wire.State, reason string) wire.Status {
	return wire.Status{State: state, Timestamp: time.Now(), Message: &wire.Message{
		ID: uuid.NewString(), TaskID: f.lease.Row.ID, ContextID: f.names.contextID, Role: wire.RoleAgent,
		Parts: []wire.Part{wire.TextPart(reason)}, Metadata: wire.Raw(`{"source":"registry"}`),
	}}
}

func (f *follower) statusUpdate(status wire.Status) ledger.Entry {
	return update(wire.Event{Status: &wire.StatusUpdate{TaskID: f.lease.Row.ID, ContextID: f.names.contextID, Status: status}})
}
