package store

// Every proxied call runs these statements, so they are plain SQL, prepared once.
// Each can run twice, since a commit can succeed and still report failure.
const (
	insertTask = iota
	holdsTask
	advanceTask
	growTask
	takeTask
	deleteTask
	insertSegment
	deleteSegments
	insertFollowUp
	settleFollowUp
	deleteFollowUp
	insertWebhook
	advanceWebhook
	deleteWebhooks
	notify
	taskStatements
)

func taskSQL() [taskStatements]string {
	return [...]string{
		insertTask: `INSERT INTO tasks (id, retry_key, caller, agent_id, skill_id, revision, signing_key, credential, extensions,
			context_id, created_at, owner, lease, opening) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
			ON CONFLICT DO NOTHING`,
		holdsTask: `UPDATE tasks SET lease = lease WHERE id = $1 AND lease = $2`,
		advanceTask: `UPDATE tasks SET agent_task_id = $1, agent_context_id = $2, refs = $3, state = $4, seq = $5, size = $6,
			updated_at = $7, opening = COALESCE($8, opening) WHERE id = $9 AND lease = $10`,
		growTask: `UPDATE tasks SET seq = $1, size = $2 WHERE id = $3 AND lease = $4`,
		takeTask: `UPDATE tasks SET owner = $1, lease = $2 WHERE id = $3 AND (lease IN ($2, $4) OR $5)
			AND state NOT IN ('completed', 'failed', 'canceled', 'rejected', 'replied', 'refused')`,
		deleteTask:     `DELETE FROM tasks WHERE id = $1 AND lease = $2`,
		insertSegment:  `INSERT INTO task_segments (task_id, seq, piece, size, body) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		deleteSegments: `DELETE FROM task_segments WHERE task_id = $1`,
		insertFollowUp: `INSERT INTO task_follow_ups (retry_key, task_id, lease) VALUES ($1, $2, $3)
			ON CONFLICT (retry_key) DO UPDATE SET lease = $3 WHERE task_follow_ups.lease = $3`,
		settleFollowUp: `UPDATE task_follow_ups SET outcome = $1 WHERE retry_key = $2 AND outcome = 0`,
		deleteFollowUp: `DELETE FROM task_follow_ups WHERE retry_key = $1 AND lease = $2 AND outcome = 0`,
		insertWebhook: `INSERT INTO webhooks (task_id, id, caller, host, sealed, owner, lease, seq) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT DO NOTHING`,
		advanceWebhook: `UPDATE webhooks SET seq = $1, state = $2, delivered = $3, failures = $4, last_error = $5, attempted_at = $6,
			retry_at = $7 WHERE task_id = $8 AND id = $9 AND lease = $10`,
		deleteWebhooks: `DELETE FROM webhooks WHERE task_id = $1`,
		notify:         `SELECT pg_notify($1, $2)`,
	}
}

// TaskTx is one transaction of the ledger. A method that gives false found its
// condition unmet and changed nothing.
//
// On PostgreSQL the statements of every call share round trips. So the methods
// for those give their result to a function, at some time before the commit.
type TaskTx struct {
	runner
	writer  *TaskWriter
	changed []string
	// logged counts the bytes of its segments.
	logged int
}

// runner runs the statements of one transaction, in order.
type runner interface {
	// queue runs a statement by the next flush, and tells then, unless that is
	// nil, whether it changed a row.
	queue(statement int, then func(bool) error, args ...any) error
	flush() error
}

// exec runs a statement after all that came before it, with what follows from those.
func (t *TaskTx) exec(statement int, args ...any) (changed bool, err error) {
	if err = t.flush(); err == nil {
		err = t.queue(statement, func(did bool) error { changed = did; return nil }, args...)
	}
	if err == nil {
		err = t.flush()
	}
	return changed, err
}

func (t *TaskTx) run(statement int, args ...any) error { return t.queue(statement, nil, args...) }

// InsertTask adds a task in the state [TaskSending], unless another has its key.
func (t *TaskTx) InsertTask(task *Task, opening []byte, then func(inserted bool) error) error {
	orHeld := func(inserted bool) error {
		if inserted {
			return then(true)
		}
		return t.queue(holdsTask, then, task.ID, task.Lease)
	}
	return t.queue(insertTask, orHeld, task.ID, task.RetryKey, task.Caller, task.AgentID, task.SkillID, task.Revision, task.SigningKey,
		task.Credential, task.Extensions, task.ContextID, int64(task.CreatedAt), task.Owner, task.Lease, nullIfEmpty(opening))
}

// AdvanceTask records progress, and an opening unless that is empty, if the
// lease is still the task's.
func (t *TaskTx) AdvanceTask(id string, lease int64, p *TaskProgress, opening []byte, then func(held bool) error) error {
	return t.queue(advanceTask, then, p.AgentTaskID, p.AgentContextID, p.Refs, p.State, p.Seq, p.Size, int64(p.UpdatedAt), nullIfEmpty(opening), id, lease)
}

// GrowTask is [TaskTx.AdvanceTask] for the log's length alone, which no index holds.
func (t *TaskTx) GrowTask(id string, lease int64, p *TaskProgress, then func(held bool) error) error {
	return t.queue(growTask, then, p.Seq, p.Size, id, lease)
}

// AnyLease makes [TaskTx.TakeTask] take a task from whoever holds it.
const AnyLease = 0

// TakeTask gives this node an open task under a new lease, if its lease is from.
func (t *TaskTx) TakeTask(id string, from, to int64) (bool, error) {
	return t.exec(takeTask, t.writer.node, to, id, from, from == AnyLease)
}

// DeleteTask removes all trace of a first message, if the lease is still its own.
func (t *TaskTx) DeleteTask(id string, lease int64) (bool, error) {
	deleted, err := t.exec(deleteTask, id, lease)
	if !deleted || err != nil {
		return false, err
	}
	// After some errors SQLite has left the transaction, so nothing may follow one.
	if err := t.run(deleteSegments, id); err != nil {
		return false, err
	}
	return true, t.run(deleteWebhooks, id)
}

// maxQueuedBody keeps the copies that wait for a round trip to some megabytes.
const maxQueuedBody = 16 << 10

// InsertSegment adds to a task's log. A body that is no larger than 16 KiB must
// stay as it is until the commit.
func (t *TaskTx) InsertSegment(s TaskSegment) error {
	t.logged += len(s.Body)
	err := t.run(insertSegment, s.TaskID, s.Seq, s.Piece, s.Size, s.Body)
	if err == nil && len(s.Body) > maxQueuedBody {
		err = t.flush()
	}
	return err
}

// InsertFollowUp adds a later message, unless another has its key.
func (t *TaskTx) InsertFollowUp(f TaskFollowUp) (bool, error) {
	return t.exec(insertFollowUp, f.RetryKey, f.TaskID, f.Lease)
}

// SettleFollowUp records a later message's outcome, unless it has one.
func (t *TaskTx) SettleFollowUp(key []byte, outcome int64) error {
	return t.run(settleFollowUp, outcome, key)
}

// DeleteFollowUp frees the key of a later message that was sent under the lease.
func (t *TaskTx) DeleteFollowUp(key []byte, lease int64) error {
	_, err := t.exec(deleteFollowUp, key, lease)
	return err
}

// InsertWebhook adds a new task's webhook.
func (t *TaskTx) InsertWebhook(w *Webhook) error {
	return t.run(insertWebhook, w.TaskID, w.ID, w.Caller, w.Host, w.Sealed, w.Owner, w.Lease, w.Seq)
}

// AdvanceWebhook records an attempt to deliver, if the lease is still the webhook's.
func (t *TaskTx) AdvanceWebhook(w *Webhook) (bool, error) {
	return t.exec(advanceWebhook, w.Seq, w.State, w.Delivered, w.Failures, w.LastError, int64(w.AttemptedAt), int64(w.RetryAt), w.TaskID, w.ID, w.Lease)
}

func nullIfEmpty(value []byte) any {
	if len(value) == 0 {
		return nil
	}
	return value
}
