package store

import (
	"fmt"

	"gorm.io/gorm"
)

// TaskFilter selects tasks. A field that is zero selects all.
type TaskFilter struct {
	Caller  string
	AgentID string
	// ContextID needs Caller. Opener is the task that may have begun the context.
	ContextID, Opener string
	// State, when empty, leaves out the messages that opened no task.
	State string
	Since Millis
}

// TaskCursor is the last task of the page before.
type TaskCursor struct {
	UpdatedAt Millis
	ID        string
}

// Tasks returns a page without content. One caller's tasks come by their last
// change and all callers' by their start, the latest first.
func (q Queries) Tasks(filter TaskFilter, cursor TaskCursor, limit int) ([]Task, error) {
	query := q.filterTasks(filter).Select(taskSummary).Limit(limit)
	switch {
	case filter.Caller != "" && cursor.ID != "":
		query = query.Where("(updated_at, id) < (?, ?)", cursor.UpdatedAt, cursor.ID)
	case cursor.ID != "":
		query = query.Where("id < ?", cursor.ID)
	}
	if filter.Caller != "" {
		query = query.Order("updated_at DESC")
	}
	query = query.Order("id DESC").Session(&gorm.Session{})
	var tasks, older []Task
	if filter.Caller != "" || filter.Since == 0 {
		err := query.Find(&tasks).Error
		return tasks, err
	}
	// All that began since then has changed since. The few that began earlier are
	// looked for only on the last page, and not by reading every older task.
	first := FirstTaskID(filter.Since)
	if err := query.Where("id >= ?", first).Find(&tasks).Error; err != nil || len(tasks) == limit {
		return tasks, err
	}
	err := query.Where("id IN ("+changedSince+")", filter.Since, first).Limit(limit - len(tasks)).Find(&older).Error
	return append(tasks, older...), err
}

// changedSince selects the tasks that changed since a time and come before an id.
// It steps from caller to caller, since the index by time begins with the caller.
const changedSince = `WITH RECURSIVE callers (name) AS (
		SELECT MIN(caller) FROM tasks WHERE state <> 'sending'
		UNION ALL SELECT (SELECT MIN(caller) FROM tasks WHERE state <> 'sending' AND caller > name) FROM callers WHERE name IS NOT NULL)
	SELECT id FROM callers CROSS JOIN tasks WHERE state <> 'sending' AND caller = name AND updated_at >= ? AND id || '' < ?`

// FirstTaskID sorts before the ids of the tasks that began at a time or later, and
// after all others. An id is a UUID of version 7, which begins with its time.
func FirstTaskID(at Millis) string {
	return fmt.Sprintf("%08x-%04x", max(at, 0)>>16, max(at, 0)&0xffff)
}

// CountTasks counts what a filter selects, but no further than most.
func (q Queries) CountTasks(filter TaskFilter, most int) (int, error) {
	var count int64
	err := q.orm.Table("(?) AS counted", q.filterTasks(filter).Select("1").Limit(most)).Count(&count).Error
	return int(count), err
}

func (q Queries) filterTasks(f TaskFilter) *gorm.DB {
	query := q.orm.Table("tasks").Where("state <> 'sending'")
	switch {
	case f.ContextID != "":
		// Adding '' keeps the planner from walking all of the caller's tasks.
		query = query.Where("caller || '' = ?", f.Caller).Where(`id IN (SELECT id FROM tasks WHERE caller = ? AND context_id = ? AND context_id <> ''
			UNION ALL SELECT id FROM tasks WHERE id = ? AND context_id = '')`, f.Caller, f.ContextID, f.Opener)
	case f.Caller != "":
		query = query.Where("caller = ?", f.Caller)
	}
	switch {
	case f.ContextID != "" && f.AgentID != "":
		query = query.Where("agent_id || '' = ?", f.AgentID)
	case f.AgentID != "":
		query = query.Where("agent_id = ?", f.AgentID)
	}
	switch {
	case f.State == "completed":
		query = query.Where("state = 'completed'")
	case f.State != "":
		query = query.Where("state = ? AND state <> 'completed'", f.State)
	default:
		query = query.Where("state NOT IN (?, ?)", TaskReplied, TaskRefused)
	}
	if f.Since != 0 {
		query = query.Where("updated_at >= ?", f.Since)
	}
	return query
}
