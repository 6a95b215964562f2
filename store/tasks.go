package store

import (
	"database/sql"
	"errors"
	"slices"
)

// The states of a [Task] row besides those of A2A, which go by their short names.
const (
	// TaskSending marks a message whose first reply is not yet recorded.
	TaskSending = "sending"
	// TaskReplied marks one that the agent answered with a bare message.
	TaskReplied = "replied"
	// TaskRefused marks one that the agent answered with an error.
	TaskRefused = "refused"
)

const (
	// openTask is the condition for a row that needs an owner. Its first term
	// lets SQLite use the partial index.
	openTask = "state <> 'completed' AND state IN ('sending', 'submitted', 'working', 'input-required', 'auth-required', 'unknown')"
	// taskSummary lists the columns that hold no content.
	taskSummary = `id, caller, agent_id, skill_id, revision, signing_key, credential, extensions, context_id, created_at,
		owner, lease, agent_task_id, agent_context_id, refs, state, seq, size, updated_at`
)

// Task is a message that opened a task, or might have.
type Task struct {
	ID string
	// RetryKey is the same for every retry of the message.
	RetryKey []byte
	Caller   string
	AgentID  string
	// SkillID is the skill that routing chose, if it chose.
	SkillID    string
	Revision   string
	SigningKey string
	// Credential names what the registry presents to the agent.
	Credential string
	// Extensions are the URIs that the caller asked for, between spaces.
	Extensions string
	// ContextID is empty if the task began a context, which is then named
	// after it. That spares most tasks an index.
	ContextID string
	CreatedAt Millis `gorm:"autoCreateTime:false"`
	Owner     string
	// Lease changes with each takeover, and every write must name it.
	Lease        int64
	TaskProgress `gorm:"embedded"`
	// Opening is the start of the log, while that is short.
	Opening []byte
}

// TaskProgress is the part of a [Task] that changes as its log grows.
type TaskProgress struct {
	AgentTaskID    string
	AgentContextID string
	// Refs are the tasks that the caller's messages referred to, between spaces.
	Refs  string
	State string
	// Seq numbers the log's last entry, and Size counts its bytes.
	Seq       int64
	Size      int64
	UpdatedAt Millis `gorm:"autoUpdateTime:false"`
}

// TaskSegment is a piece of the log entries that one commit added.
type TaskSegment struct {
	TaskID string
	// Seq numbers the segment's last entry.
	Seq   int64
	Piece int64
	// Size is that of all the segment's pieces.
	Size int64
	Body []byte
}

// TaskFollowUp is a later message to a task.
type TaskFollowUp struct {
	RetryKey []byte
	TaskID   string
	// Lease is the one under which the message was sent.
	Lease int64
	// Outcome numbers the log entry that says what became of it; 0 until then.
	Outcome int64
}

// Task returns a task, or [ErrNotFound].
func (q Queries) Task(id string) (Task, error) {
	var task Task
	err := q.orm.Take(&task, "id = ?", id).Error
	return task, err
}

// TaskByRetryKey returns the task that a message opened, or [ErrNotFound].
func (q Queries) TaskByRetryKey(key []byte) (Task, error) {
	var task Task
	err := q.orm.Take(&task, "retry_key = ?", key).Error
	return task, err
}

// TaskFollowUp returns a later message by its key, or [ErrNotFound].
func (q Queries) TaskFollowUp(key []byte) (TaskFollowUp, error) {
	var followUp TaskFollowUp
	err := q.orm.Take(&followUp, "retry_key = ?", key).Error
	return followUp, err
}

// LatestInContext returns the agent and the agent's context of the caller's
// latest answered message in a context, at one agent or, given "", at any.
// Opener is the task that may have begun the context.
func (q Queries) LatestInContext(caller, contextID, opener, agentID string) (agent, agentContext string, err error) {
	const answered = "SELECT agent_id, agent_context_id FROM tasks WHERE caller = ? AND state NOT IN ('sending', 'refused') AND ? IN ('', agent_id) AND "
	err = q.orm.Raw(answered+"context_id = ? AND context_id <> '' ORDER BY id DESC LIMIT 1", caller, agentID, contextID).Row().Scan(&agent, &agentContext)
	if errors.Is(err, sql.ErrNoRows) && opener != "" {
		err = q.orm.Raw(answered+"id = ? AND context_id = ''", caller, agentID, opener).Row().Scan(&agent, &agentContext)
	}
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return agent, agentContext, err
}

// TaskSummaries returns those of the tasks that exist, without their content.
func (q Queries) TaskSummaries(ids []string) ([]Task, error) {
	var all []Task
	for some := range slices.Chunk(ids, 1000) {
		var tasks []Task
		if err := q.orm.Select(taskSummary).Find(&tasks, "id IN ?", some).Error; err != nil {
			return nil, err
		}
		all = append(all, tasks...)
	}
	return all, nil
}

// TaskSeqs returns the number of the last log entry of each task that exists.
func (q Queries) TaskSeqs(ids []string) (map[string]int64, error) {
	seqs := make(map[string]int64, len(ids))
	for some := range slices.Chunk(ids, 1000) {
		var rows []struct {
			ID  string
			Seq int64
		}
		if err := q.orm.Table("tasks").Select("id, seq").Find(&rows, "id IN ?", some).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			seqs[row.ID] = row.Seq
		}
	}
	return seqs, nil
}

// TaskSegments returns whole segments of a log, from the one that holds the
// entry after the given one, until they hold entry last or enough bytes.
func (q Queries) TaskSegments(id string, after, last int64, enough int) ([][]byte, error) {
	rows, err := q.orm.Raw("SELECT seq, piece, size, body FROM task_segments WHERE task_id = ? AND seq > ? ORDER BY seq, piece LIMIT ?",
		id, after, segmentRows).Rows()
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var segments [][]byte
	var segment []byte
	for enough > 0 && after < last && rows.Next() {
		var row TaskSegment
		if err := rows.Scan(&row.Seq, &row.Piece, &row.Size, &row.Body); err != nil {
			return nil, err
		}
		if row.Piece == 0 {
			segment = slices.Grow(row.Body, int(row.Size)-len(row.Body))
		} else {
			segment = append(segment, row.Body...)
		}
		if int64(len(segment)) == row.Size {
			segments, after, enough = append(segments, segment), row.Seq, enough-len(segment)
		}
	}
	return segments, rows.Err()
}

// segmentRows bounds what PostgreSQL sends for one read, which it does whether
// or not the rows are wanted. The largest segment has fewer pieces.
const segmentRows = 2048

// UnfollowedTasks returns open tasks whose owner is dead or is the given node,
// which knows whether it follows them. They come without their content.
func (q Queries) UnfollowedTasks(node string) ([]Task, error) {
	var tasks []Task
	err := q.orm.Select(taskSummary).Where(openTask).Where("("+Orphaned+" OR owner = ?)", node).Find(&tasks).Error
	return tasks, err
}

// DeleteFinishedTasks removes up to limit tasks with ids between after and
// before that last changed before cutoff, unless a webhook still needs them.
// It returns their ids in order.
func (q Queries) DeleteFinishedTasks(after, before string, cutoff Millis, limit int) ([]string, error) {
	var ids []string
	err := q.orm.Table("tasks").Where("id > ? AND id < ? AND updated_at < ?", after, before, cutoff).Where("NOT ("+openTask+")").
		Where("NOT EXISTS (SELECT 1 FROM webhooks WHERE task_id = tasks.id AND state = 'active')").
		Order("id").Limit(limit).Pluck("id", &ids).Error
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	for _, table := range []string{"task_segments", "task_follow_ups", "webhooks"} {
		if err := q.orm.Exec("DELETE FROM "+table+" WHERE task_id IN ?", ids).Error; err != nil {
			return nil, err
		}
	}
	return ids, q.orm.Exec("DELETE FROM tasks WHERE id IN ?", ids).Error
}
