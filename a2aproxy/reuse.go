package a2aproxy

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// An agent that counts its task ids gives them out again after a restart. This
// file keeps a task from reading, answering or cancelling its id's new holder.

// errReused counts as the agent's having forgotten the task.
var errReused error = wire.Errorf(wire.TaskNotFound, "the agent has given the task's id to another")

// uuidDigits finds what the official SDKs use for ids, with or without a prefix.
var uuidDigits = regexp.MustCompile(`(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}`)

func reusable(task *store.Task) bool {
	return task.AgentTaskID != "" && !uuidDigits.MatchString(task.AgentTaskID)
}

// anothers reports whether what an agent shows under a task's id is plainly
// someone else's: by the marks in its history or, with none, by its context.
func (p *Proxy) anothers(task *store.Task, now *wire.Task) bool {
	if slices.ContainsFunc(now.History, func(m wire.Message) bool { return m.Role == wire.RoleUser && strings.Contains(m.ID, markPrefix) }) {
		mark := p.mark(task.Caller)
		return !slices.ContainsFunc(now.History, func(m wire.Message) bool { return strings.Contains(m.ID, mark) })
	}
	return now.ContextID != task.AgentContextID && now.ContextID != "" && task.AgentContextID != "" && reusable(task)
}

// checkLedger gives errReused if a later task of the registry's has the id.
func (p *Proxy) checkLedger(ctx context.Context, task *store.Task) error {
	if !reusable(task) {
		return nil
	}
	reused, err := p.cfg.DB.Read(ctx).IDReused(task)
	if reused {
		return errReused
	}
	return err
}

// checkID gives errReused if a message or cancellation would reach another's
// task. An agent that cannot be asked is left to answer for itself.
func (p *Proxy) checkID(ctx context.Context, task *store.Task) error {
	if !reusable(task) {
		return nil
	}
	if _, err := p.fetch(ctx, task); errors.Is(err, errReused) {
		return errReused
	}
	return p.checkLedger(ctx, task)
}

// checkPoll is checkLedger for a task that was just read. That can take long, so
// it is skipped when nothing would be recorded, and before an agent could have restarted.
func (f *follower) checkPoll(now *wire.Task) error {
	row := &f.lease.Row
	paused := ledger.State(row).Paused()
	if !paused && time.Since(row.CreatedAt.Time()) < f.proxy.timing.forgotten || !reusable(row) {
		return nil
	}
	view, err := f.lease.View(f.ctx)
	if err != nil {
		return err
	}
	shown := *now
	shown.History = slices.Clone(now.History)
	for i := range shown.History {
		shown.History[i].ID = strings.TrimSuffix(shown.History[i].ID, f.names.mark)
	}
	agent, err := f.proxy.cfg.Catalog.Admitted(row.AgentID)
	if willStream := err == nil && streams(agent) && !paused; !willStream && len(changes(&view.Task, &shown)) == 0 {
		return nil
	}
	return f.proxy.checkLedger(f.ctx, row)
}

// disown ends a task whose id is another's, and says so.
func (p *Proxy) disown(ctx context.Context, task *store.Task) error {
	if lease, err := p.ledger.Seize(ctx, task.ID); err == nil {
		f := p.follower(lease, nil)
		f.end(wire.StateFailed, reasonForgotten)
		_ = lease.Flush(ctx) // the refusal stands either way
		f.start()
	}
	return wire.Errorf(wire.TaskNotFound, "the agent no longer knows task %s; nothing was sent", task.ID)
}
