package ledger

import (
	"context"
	"fmt"

	"a2aregistry/store"
	"a2aregistry/wire"
)

// readSize is about how much of a log one reader holds in memory at a time.
const readSize = 1 << 20

// Read returns some of the entries after one number and up to another, and at
// least one if there are any. A task's log is read as far as its row's Seq.
func (l *Ledger) Read(ctx context.Context, task *store.Task, after, last int64) ([]Entry, error) {
	last = min(last, task.Seq)
	entries, err := decode(nil, task, task.Opening, after, last)
	if err != nil || len(entries) > 0 || after >= last {
		return entries, err
	}
	segments, err := l.db.Read(ctx).TaskSegments(task.ID, after, last, readSize)
	if err != nil {
		return nil, fmt.Errorf("read the log of task %s: %w", task.ID, err)
	}
	for _, segment := range segments {
		if entries, err = decode(entries, task, segment, after, last); err != nil {
			return nil, err
		}
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("the log of task %s was deleted: %w", task.ID, store.ErrNotFound)
	}
	return entries, nil
}

// Load returns the task as it was after entry last.
func (l *Ledger) Load(ctx context.Context, task *store.Task, last int64) (*View, error) {
	view := &View{}
	for view.Seq < min(last, task.Seq) {
		entries, err := l.Read(ctx, task, view.Seq, last)
		if err != nil {
			return nil, err
		}
		for i := range entries {
			view.Apply(&entries[i])
		}
	}
	return view, nil
}

// View is a task as a log describes it.
type View struct {
	Task wire.Task
	// Seq numbers the last entry applied.
	Seq int64
	// request is the message that awaits its outcome.
	request *wire.Message
}

// Apply folds in the next entry. Its cost does not grow with the task.
func (v *View) Apply(e *Entry) {
	v.Seq = e.Seq
	switch e.Kind {
	case Update:
		v.Task.Apply(e.Event)
	case Request:
		v.request = e.Event.Message
	case Accepted, Reply:
		v.Task.Remember(v.request)
		v.Task.Remember(e.Event.Message)
		v.request = nil
	case Refusal:
		v.request = nil
	case Details:
		v.Task.History = append(v.Task.History, e.Event.Task.History...)
		v.Task.Metadata, v.Task.Unknown = e.Event.Task.Metadata, e.Event.Task.Unknown
		if len(e.Event.Task.Artifacts) > 0 {
			v.Task.Artifacts = e.Event.Task.Clone().Artifacts
		}
	}
}

// State returns the A2A state of a row, or "" if it is no task, or none yet.
func State(task *store.Task) wire.State {
	switch task.State {
	case store.TaskSending, store.TaskReplied, store.TaskRefused:
		return ""
	}
	state, _ := wire.ParseState(task.State)
	return state
}

// ended reports whether a log in this state will never grow.
func ended(state string) bool {
	switch state {
	case "completed", "failed", "canceled", "rejected", store.TaskReplied, store.TaskRefused:
		return true
	}
	return false
}
