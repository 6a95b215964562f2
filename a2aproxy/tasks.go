package a2aproxy

import (
	"context"
	"errors"
	"time"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// This file is the tasks API of the registry's own doors, where an admin may
// also reach other callers' tasks. At the A2A doors nobody may.

// Summary is what is known of a task apart from its content.
type Summary struct {
	ID         string    `json:"id"`
	Caller     string    `json:"caller"`
	AgentID    string    `json:"agentId"`
	SkillID    string    `json:"skillId,omitempty" doc:"The skill that routing chose, if it chose."`
	Revision   string    `json:"revision" doc:"The revision of the agent's card that the task began under."`
	SigningKey string    `json:"signingKey,omitempty" doc:"The thumbprint of the key that signed that revision."`
	ContextID  string    `json:"contextId"`
	State      string    `json:"state" doc:"An A2A state such as input-required; or replied or refused, for a message that got a bare message or an error."`
	CreatedAt  time.Time `json:"createdAt"`
	UpdatedAt  time.Time `json:"updatedAt"`
}

func summaryOf(task *store.Task) Summary {
	return Summary{
		ID: task.ID, Caller: task.Caller, AgentID: task.AgentID, SkillID: task.SkillID, Revision: task.Revision, SigningKey: task.SigningKey,
		ContextID: task.Context(), State: task.State, CreatedAt: task.CreatedAt.Time(), UpdatedAt: task.UpdatedAt.Time(),
	}
}

// Record is a task, with its agent and summary.
type Record struct {
	Agent   AgentRef      `json:"agent"`
	Summary Summary       `json:"summary"`
	Task    *wire.Task    `json:"task,omitempty"`
	Message *wire.Message `json:"message,omitempty" doc:"The agent's answer, if it opened no task."`
}

// The audited acts of an admin on another caller's task.
const (
	actionRead   = "task.read"
	actionCancel = "task.cancel"
)

func isTask(task *store.Task) bool { return ledger.State(task) != "" }

func (p *Proxy) row(ctx context.Context, id string) (*store.Task, error) {
	if len(id) != store.TaskIDLength || !storable(id) {
		return nil, errNoTask(id)
	}
	task, err := p.cfg.DB.Read(ctx).Task(id)
	if errors.Is(err, store.ErrNotFound) || err == nil && task.State == store.TaskSending {
		return nil, errNoTask(id)
	}
	return &task, err
}

// ownTask returns a task of the caller's, which must be at the agent if one is named.
func (p *Proxy) ownTask(ctx context.Context, caller auth.Caller, agentID, id string) (*store.Task, error) {
	task, err := p.row(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case task.Caller != caller.ID || !isTask(task):
		return nil, errNoTask(id)
	case agentID != "" && agentID != task.AgentID:
		return nil, errOtherAgent(wire.TaskNotFound, task)
	}
	return task, nil
}

// reach returns the caller's task or, to an admin, anyone's. An action on
// another's is in the audit log before it is done.
func (p *Proxy) reach(ctx context.Context, id, action string) (*store.Task, error) {
	caller, err := callerOf(ctx)
	if err != nil {
		return nil, err
	}
	task, err := p.row(ctx, id)
	switch {
	case err != nil || task.Caller == caller.ID:
		return task, err
	case !caller.IsAdmin():
		return nil, errNoTask(id)
	case action == "":
		return task, nil
	}
	return task, p.cfg.DB.Write(ctx, func(q store.Queries) error {
		return q.Audit(store.AuditEntry{
			Actor: caller.ID, Action: action, Subject: id, Reason: "the task belongs to another caller",
			Detail: map[string]string{"caller": task.Caller, "agent": task.AgentID},
		})
	})
}

func (p *Proxy) load(ctx context.Context, task *store.Task) (*wire.Task, error) {
	view, err := p.ledger.Load(ctx, task, task.Seq)
	if errors.Is(err, store.ErrNotFound) {
		return nil, errNoTask(task.ID)
	}
	if err != nil {
		return nil, err
	}
	return &view.Task, nil
}

func (p *Proxy) recordOf(task *store.Task) *Record {
	record := &Record{Agent: AgentRef{ID: task.AgentID}, Summary: summaryOf(task)}
	if agent, err := p.cfg.Catalog.Admitted(task.AgentID); err == nil {
		record.Agent = refOf(agent)
	}
	return record
}

// Describe returns a task's record without its content, which needs no audit.
func (p *Proxy) Describe(ctx context.Context, id string) (*Record, error) {
	task, err := p.reach(ctx, id, "")
	if err != nil {
		return nil, err
	}
	return p.recordOf(task), nil
}

// Task returns a task's record with its content.
func (p *Proxy) Task(ctx context.Context, id string) (*Record, error) {
	task, err := p.reach(ctx, id, actionRead)
	if err != nil {
		return nil, err
	}
	record := p.recordOf(task)
	if isTask(task) {
		record.Task, err = p.load(ctx, task)
		return record, err
	}
	outcome, err := p.ledger.Read(ctx, task, 0, 1)
	if err != nil {
		return nil, err
	}
	record.Message = outcome[0].Event.Message
	return record, nil
}

// Cancel asks the agent to cancel a task, and returns its record. That of
// another caller's task has no content.
func (p *Proxy) Cancel(ctx context.Context, id string) (*Record, error) {
	task, err := p.reach(ctx, id, actionCancel)
	if err == nil {
		task, err = p.cancel(ctx, task, nil)
	}
	if err != nil {
		return nil, err
	}
	record := p.recordOf(task)
	if caller, _ := auth.CallerFrom(ctx); caller.ID == task.Caller {
		record.Task, err = p.load(ctx, task)
	}
	return record, err
}

// cancel works for a blocked agent too, and returns the task's new row.
func (p *Proxy) cancel(ctx context.Context, task *store.Task, metadata wire.Raw) (*store.Task, error) {
	switch state := ledger.State(task); {
	case state == wire.StateCanceled:
		return task, nil
	case state == "" || state.Terminal():
		return nil, wire.Errorf(wire.TaskNotCancelable, "task %s has already finished", task.ID)
	}
	// What the agent does must be recorded even if the caller leaves.
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), p.timing.request)
	defer stop()
	var now *wire.Task
	target, _, refusal := p.targetOf(task)
	if refusal == nil {
		refusal = p.checkID(ctx, task)
	}
	if refusal == nil {
		now, refusal = p.cfg.Agents.CancelTask(ctx, target, &wire.TaskRequest{ID: task.AgentTaskID, Metadata: metadata})
	}
	removed, forgotten := errors.Is(refusal, catalog.ErrNotFound), wire.CodeOf(refusal) == wire.TaskNotFound
	if refusal != nil && !removed && !forgotten {
		return nil, told(refusal)
	}
	lease, err := p.ledger.Seize(ctx, task.ID)
	if err == nil {
		f := p.follower(lease, nil)
		switch {
		case removed:
			f.end(wire.StateCanceled, reasonRemoved)
		case forgotten:
			f.end(wire.StateCanceled, reasonForgotten)
		default:
			f.absorb(wire.Event{Task: now})
			f.changed = time.Now() // if the agent is still stopping, look again soon
		}
		err = lease.Flush(ctx)
		f.start()
	}
	if err != nil && !errors.Is(err, ledger.ErrFinished) && !errors.Is(err, ledger.ErrLost) {
		return nil, unavailable(time.Second, "the agent was asked to cancel, but the registry could not record its answer; read the task again")
	}
	return p.row(ctx, task.ID)
}

// Stream yields a task and then its events, or with lastEventID only the events
// after that one. It ends when the task does, and at a new pause unless told
// to go on through pauses.
func (p *Proxy) Stream(ctx context.Context, id, lastEventID string, throughPauses bool) wire.Stream {
	return func(yield func([]wire.Event, error) bool) {
		task, err := p.reach(ctx, id, actionRead)
		if err == nil && !isTask(task) {
			err = errNoTask(id)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		p.streamTask(ctx, task, lastEventID, throughPauses, yield)
	}
}

func (p *Proxy) streamTask(ctx context.Context, task *store.Task, lastEventID string, throughPauses bool, yield func([]wire.Event, error) bool) {
	caller, _ := auth.CallerFrom(ctx) // finding the task saw to it
	var r *reply
	err := p.admits(caller, task.AgentID)
	switch {
	case err != nil:
		p.cfg.Catalog.Refuse(caller, task.AgentID, "subscribe")
	case lastEventID != "":
		r, err = p.resumeAfter(ctx, caller, task.ID, lastEventID)
	default:
		r, err = p.replyNow(ctx, caller, task)
	}
	if err != nil {
		yield(nil, err)
		return
	}
	defer r.close()
	r.stream(ctx, streamOptions{resumed: lastEventID != "", throughPauses: throughPauses}, yield)
}

// MaxPageSize bounds a page of tasks or of a timeline.
const MaxPageSize = 500

// Step is one item of a task's timeline.
type Step struct {
	ID    int64       `json:"id" doc:"Counts from 0. That of an update is its id in a stream."`
	At    time.Time   `json:"at"`
	Kind  string      `json:"kind" enum:"request,update,reply,error" doc:"A caller's message, an event of the task, or a bare message or an error that answered a request."`
	Event *wire.Event `json:"event,omitempty"`
	Error string      `json:"error,omitempty"`
}

// Timeline returns up to limit steps from the given one, and where the next
// page begins, which is 0 after the last. Large steps make a page shorter.
func (p *Proxy) Timeline(ctx context.Context, id string, from int64, limit int) (steps []Step, next int64, err error) {
	task, err := p.reach(ctx, id, actionRead)
	if err != nil {
		return nil, 0, err
	}
	next = min(max(from, 0), task.Seq+1)
	last := min(next+int64(min(max(limit, 1), MaxPageSize))-1, task.Seq)
	// The first read may give only what the task's own row holds.
	for range 2 {
		entries, err := p.ledger.Read(ctx, task, next-1, last)
		if err != nil {
			return nil, 0, err
		}
		for _, entry := range entries {
			step := Step{ID: entry.Seq, At: entry.At.Time(), Kind: string(entry.Kind)}
			switch next = entry.Seq + 1; entry.Kind {
			case ledger.Accepted, ledger.Details:
				continue
			case ledger.Refusal:
				step.Error = entry.Error.Message
			default:
				step.Event = &entry.Event
			}
			steps = append(steps, step)
		}
	}
	if next > task.Seq {
		next = 0
	}
	return steps, next, nil
}
